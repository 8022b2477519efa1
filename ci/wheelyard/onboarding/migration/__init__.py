"""Turns what cibuildwheel would do for a project into envs and a matrix."""
