from tally._count import count_words
from tally._total import total

__all__ = ["count_words", "total"]
__version__ = "1.3.0"
