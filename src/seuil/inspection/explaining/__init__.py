"""What a model goes by: in one row, and over many."""
