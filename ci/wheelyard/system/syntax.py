"""Parses Python source, from any thread."""

import ast
import gc
import threading
import warnings

# The collector and the filter for warnings belong to the whole process.
_TURN = threading.Lock()


def python_tree(code: bytes) -> ast.Module | None:
    """None for what this Python cannot parse."""
    with _TURN, warnings.catch_warnings(action="ignore"):
        # Before 3.11.8, a collection can let another thread's parse in, and this one then fails.
        gc.disable()
        try:
            return ast.parse(code)
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            return None
        finally:
            gc.enable()
