"""The shape of the package, beyond what import-linter holds."""

import ast
import re

from support.processes import ROOT
from wheelyard.targets.target import ARCHES

PACKAGE = ROOT / "ci/wheelyard"


def code_of(path):
    """With no comments and no docstrings."""
    tree = ast.parse(path.read_text())
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = ""
    return ast.unparse(tree)


def test_few_files_outside_the_model_name_a_cpu_or_a_c_library():
    # GLIBCXX is the C++ runtime, and glibconfig.h is GLib's.
    names = re.compile("|".join([*ARCHES, "glibc(?!xx|onfig)", "musl"]), re.IGNORECASE)
    files = [
        path
        for path in PACKAGE.rglob("*.py")
        if path.parent.name not in ("targets", "platforms") and names.search(path.read_text())
    ]
    naming = [str(path.relative_to(PACKAGE)) for path in files if names.search(code_of(path))]
    assert len(naming) <= 8, naming
