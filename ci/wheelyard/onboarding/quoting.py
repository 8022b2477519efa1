"""Keeps the user's names as text in the files that `init` writes."""

import os
import re
import shlex

import yaml


def bash_word(text: str) -> str:
    """On one line, and with nothing that GitHub would take for an expression."""
    if not text.isprintable():
        return "$'" + "".join(f"\\x{byte:02x}" for byte in os.fsencode(text)) + "'"
    return shlex.quote(text).replace("${{", "$''{{")


def yaml_string(text: str) -> str:
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=2**20).strip()


def github_branch(name: str) -> str:
    """A filter pattern that matches this branch alone."""
    return yaml_string(re.sub(r"[\\*?+\[\]!]", r"\\\g<0>", name))


def github_variable(text: str) -> str:
    return yaml_string(text.replace("${{", "${{ '$' }}{{"))


def gitlab_variable(text: str) -> str:
    return yaml_string(text.replace("$", "$$"))
