from setuptools import Extension, setup

core = Extension("tallyset_core._core", ["src/core.c"], include_dirs=["tallyset_core/include"])
setup(ext_modules=[core])
