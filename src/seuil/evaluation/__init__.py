"""Results as plain data, and the functions that make them."""
