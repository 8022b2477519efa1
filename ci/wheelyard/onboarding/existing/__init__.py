"""Reads the CI that a repository already has, and runs none of it."""
