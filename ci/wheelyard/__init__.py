"""From a commit to published wheels."""

__version__ = "0.1.0"
