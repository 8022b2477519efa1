"""What only installing and importing the wheel shows."""

# The checks need a workspace, so they are in gate/install.py.

from wheelyard.gate.fault import Rule

RULES = {
    "install": Rule(
        "The wheel and its dependencies cannot be installed together.", "Fix the requirements."
    ),
    "extra-unknown": Rule("A chosen extra does not exist.", "Correct the extra's name."),
    "import": Rule(
        "A top-level package fails to import from the new venv.",
        "Look for a file that was left out, or a dependency that is not declared.",
    ),
    "import-crash": Rule("An import kills the interpreter.", "Debug it in `wheelyard shell`."),
    "import-hang": Rule(
        "An import does not finish.", "Move the work out of the import, or raise WY_CHECK_TIMEOUT."
    ),
    "import-old-name": Rule(
        "A renamed wheel looks up its old name at import.",
        "Write the version into the package (WY_VERSION_FILES) in place of looking it up by name.",
    ),
    "extension-load": Rule(
        "An extension module's libraries or symbols do not resolve.",
        "Link the module to what it uses, with an RPATH from $ORIGIN.",
    ),
    "project-check": Rule(
        "One of the project's import statements or bats files fails.", "Fix the wheel or the check."
    ),
}
