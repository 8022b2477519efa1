from importlib.util import find_spec
from pathlib import Path

from setuptools import Extension, setup

# Found and not imported, so that a cross build never has to load the target's code.
headers = Path(find_spec("tallyset_core").origin).with_name("include")
setup(
    ext_modules=[Extension("tallyset_words._words", ["src/words.c"], include_dirs=[str(headers)])]
)
