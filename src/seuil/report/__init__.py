"""Results, in their JSON form, as people read them. Nothing here computes a figure."""
