"""Systems: rules without randomness, driven by one source of chance."""
