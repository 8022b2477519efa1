from setuptools import Extension, setup

setup(
    ext_modules=[
        Extension("tally._count", ["src/count.c"]),
        Extension("tally._parse", ["src/parse.cpp"], depends=["src/parser.hpp"]),
        Extension("tally._total", ["src/total.cpp"], depends=["src/parser.hpp"]),
    ]
)
