"""Replay, bisect and shell."""
