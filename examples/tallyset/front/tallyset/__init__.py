from tallyset_core import numbers
from tallyset_words import words


def tally(text):
    return {"numbers": numbers(text), "words": words(text)}
