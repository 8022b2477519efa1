"""Snapshots of a project, and its versions."""
