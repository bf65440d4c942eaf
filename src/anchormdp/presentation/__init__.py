"""Results as text, tables and plain data, and the display of progress."""
