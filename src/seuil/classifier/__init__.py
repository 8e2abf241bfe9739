"""A trained classifier: encoder, network, calibrator and rule, with what it knows of the data that made it."""
