"""Writes docs/settings.md from envs/defaults, and docs/rules.md from the gate's rules."""

import re
from pathlib import Path

from wheelyard.gate import rules
from wheelyard.system import resources

REFERENCE = Path(__file__).parents[1] / "docs/settings.md"
NOTICE = "<!-- Written by scripts/settings_reference.py. -->"


def declared() -> dict[str, list[tuple[str, str, str]]]:
    """By section: each setting's name, default and comment."""
    sections = {}
    for section in (resources.ENVS / "defaults").read_text().split("\n## ")[1:]:
        title, _, body = section.partition("\n")
        entries = re.findall(r"(?m)((?:^# .*\n)*)^(WY_\w+)=(.*)$", body)
        sections[title] = [
            (name, value.strip('"'), " ".join(re.sub(r"(?m)^# ", "", comment).split()))
            for comment, name, value in entries
        ]
    return sections


def render() -> str:
    lines = [
        "# Settings",
        "",
        NOTICE,
        "",
        "[Envs](envs.md) says how these are set. Sizes and times need a unit: `100MiB`, "
        "`100MB`, `90s`, `2h`.",
    ]
    for title, entries in declared().items():
        lines += ["", f"## {title}", "", "| Setting | Default | Meaning |", "| --- | --- | --- |"]
        lines += [
            f"| `{name}` | {f'`{value}`' if value else 'empty'} | {about} |"
            for name, value, about in entries
        ]
    return "\n".join(lines) + "\n"


def render_rules() -> str:
    lines = [
        "# The gate's rules",
        "",
        NOTICE,
        "",
        "[The gate](gate.md) says how to waive one, and when an error becomes a warning.",
    ]
    for subject in rules.subjects():
        title = subject.__name__.rpartition(".")[2].replace("_", " ").capitalize()
        lines += ["", f"## {title.replace('Pypi', 'PyPI')}", "", subject.__doc__ or "", ""]
        lines += ["| Rule | Level | It is broken when | Fix |", "| --- | --- | --- | --- |"]
        lines += [
            f"| `{name}` | {rule.severity} | {rule.about} | {rule.fix} |"
            for name, rule in subject.RULES.items()
        ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    REFERENCE.write_text(render())
    REFERENCE.with_name("rules.md").write_text(render_rules())
