"""The workflow of `predict`: answers for a batch, a stream, a cluster's parts or one row."""
