"""A fitted model: scorer, calibrator and rule, with what it knows of the data that made it. It knows no workflow."""
