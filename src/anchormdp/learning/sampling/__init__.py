"""How samples are drawn: from a known model, or from a simulator on any number of workers."""
