"""Kinds of model: each has a learner that fits it, and a predictor that scores rows. `algorithms` lists them."""
