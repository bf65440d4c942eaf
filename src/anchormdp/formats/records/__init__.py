"""Tables of records: what was done in which state, and what followed."""
