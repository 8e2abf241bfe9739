"""From a labelled table to a classifier: split, encode, fit, calibrate, choose the rule, evaluate."""
