"""One file per way of proposing vectors."""
