"""Linear learners for few labels: a support vector machine, descriptions of the classes, and unlabelled rows."""
