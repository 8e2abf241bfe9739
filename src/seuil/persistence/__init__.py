"""What users store: the model file and pickles, in a schema of stable tags, with a migration for each older format."""
