"""From a document's bytes to its parts: a reader for each format, character recognition, and the cache."""
