"""Just enough of the default rules for Bazel's own files to load."""

_CC = ("cc_binary", "cc_library", "cc_toolchain", "cc_toolchain_suite")
_PYTHON = ("py_binary", "py_library", "py_test")

def _forwarded(names):
    return "".join(["def %s(**given):\n    native.%s(**given)\n" % (each, each) for each in names])

def _write(repository):
    for package in ("", "cc/", "python/"):
        repository.file(package + "BUILD")
    repository.file("cc/defs.bzl", _forwarded(_CC))
    repository.file("python/defs.bzl", _forwarded(_PYTHON))
    repository.file("bzl_library.bzl", "def bzl_library(**given):\n    pass\n")

stand_ins = repository_rule(_write)
