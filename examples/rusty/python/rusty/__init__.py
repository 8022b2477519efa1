from rusty._core import total

__all__ = ["total"]
