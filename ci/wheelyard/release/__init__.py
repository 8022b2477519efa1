"""Stores, package indexes, staging and promotion."""
