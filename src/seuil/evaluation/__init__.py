"""From rows with their truth, scores and decisions to results, which are plain data."""
