"""Linear models and ReLU networks: their one stored form, and how each is fitted."""
