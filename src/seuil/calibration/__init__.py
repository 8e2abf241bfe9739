"""From any scores to probabilities that mean what they say."""
