"""A target's folder, venvs and environment."""
