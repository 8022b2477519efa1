"""Env layers and typed settings."""
