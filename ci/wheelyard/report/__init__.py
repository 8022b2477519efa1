"""Failure summaries and the pages that show them."""
