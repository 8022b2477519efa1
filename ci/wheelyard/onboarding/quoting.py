"""Keeps the user's names as text in the files that `init` writes."""

import os
import re
import shlex
import textwrap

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
    return yaml_string(_as_filter(name))


def github_variable(text: str) -> str:
    return yaml_string(text.replace("${{", "${{ '$' }}{{"))


def gitlab_variable(text: str) -> str:
    return yaml_string(text.replace("$", "$$"))


def github_tags(prefix: str) -> str:
    """A filter pattern for this text followed by a version."""
    return yaml_string(_as_filter(prefix) + "[0-9]*")


def github_literal(text: str) -> str:
    """A string inside an `if:`."""
    return "'" + text.replace("'", "''") + "'"


def gitlab_tags(prefix: str) -> str:
    plain = re.sub(r"[^\w-]", lambda found: f"\\x{{{ord(found[0]):x}}}", prefix, flags=re.ASCII)
    return f"$CI_COMMIT_TAG =~ /^{plain}[0-9]/"


def comment(text: object) -> str:
    return textwrap.fill(str(text), 100, initial_indent="# - ", subsequent_indent="#   ")


def _as_filter(name: str) -> str:
    return re.sub(r"[\\*?+\[\]!]", r"\\\g<0>", name)
