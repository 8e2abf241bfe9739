"""From scores to decisions: what outcomes cost, and the rule that serves an objective best."""
