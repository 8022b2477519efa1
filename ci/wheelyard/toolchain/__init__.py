"""Locked compilers, Pythons and tools."""
