"""Hands targets to cibuildwheel, and takes the results back."""
