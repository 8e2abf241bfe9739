"""Workflows that look at a model: test it, compare it, explain it, and watch for drift."""
