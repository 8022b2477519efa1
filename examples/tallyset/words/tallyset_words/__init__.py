from tallyset_words._words import words

__all__ = ["words"]
