"""The workflows that make a model. `train` reads as its stages: split, cross-fit, decision stage, summary."""
