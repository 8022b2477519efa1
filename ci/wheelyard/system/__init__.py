"""Processes, files, git, masking and the terminal."""
