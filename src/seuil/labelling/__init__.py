"""Getting labels right: what to ask a person next, and which labels to doubt."""
