from tallyset_core._core import numbers

__all__ = ["numbers"]
