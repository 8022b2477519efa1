"""Destinations that are not stores: they take uploads, and keep their own listing."""
