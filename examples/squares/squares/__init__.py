from squares._core import has_cuda, square

__all__ = ["has_cuda", "square"]
