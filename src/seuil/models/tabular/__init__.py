"""Fitted models of tables: their inputs, and the forests and networks that read them."""
