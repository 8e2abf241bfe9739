"""A whole decision, from raw cells to its status, written for another runtime."""
