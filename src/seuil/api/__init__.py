"""The public functions and classes. They turn flat keywords into typed options, and choose where the work runs."""
