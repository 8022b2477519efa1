"""Solves and installs components, in a process of its own.

Image builds run a copy of this folder, so it imports nothing else of wheelyard.
"""
