"""Until scripts/corpus.py imports it from release.publishers."""

from wheelyard.release.publishers.package_index import simple_url_for

__all__ = ["simple_url_for"]
