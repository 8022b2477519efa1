#!/usr/bin/env bash
# Its arguments are Bazel's.
set -euo pipefail
bazel build -c opt "$@" //:_core.so
install bazel-bin/_core.so "squares/_core$WY_EXT_SUFFIX"
pip wheel --no-build-isolation --no-deps --wheel-dir "$WY_WHEEL_DIR" .
