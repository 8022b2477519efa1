"""Runs on the build's own Python, with the standard library alone."""
