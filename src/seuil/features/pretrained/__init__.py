"""Pretrained sentence encoders: finding their files, following their conventions, and running them."""
