"""What every layer shares: labels, errors, the `Solution` and the driver."""
