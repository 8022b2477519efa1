"""Scripts that run on the target's Python, with nothing of wheelyard to import."""
