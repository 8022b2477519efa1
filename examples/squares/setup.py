from setuptools import Distribution, setup


class Compiled(Distribution):
    """Bazel has made the module, so setuptools would take the wheel for a pure one."""

    def has_ext_modules(self):
        return True


setup(distclass=Compiled)
