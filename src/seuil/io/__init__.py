"""Users' files, in and out. Every command reads through `read_table`."""
