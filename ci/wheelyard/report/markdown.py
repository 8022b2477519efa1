"""A summary as Markdown that fits a size limit. Whatever tests printed is set as code."""

import re
from collections.abc import Sequence

from wheelyard.report.comparison import as_table
from wheelyard.report.model import Group, Summary
from wheelyard.system.units import counted, some_of

COMMENT_LIMIT = 65_000
_LISTED_AT_MOST = 10
_ROOM_FOR_THE_LAST_LINE = 400


def code(text: str, length: int = 200) -> str:
    text = " ".join(text.split()).replace("`", "'")
    return f"`{text[:length]}{'…' if len(text) > length else ''}`" if text else ""


def block(text: str) -> str:
    """Indented, as GitLab runs a line that starts with a slash, and misreads long fences."""
    lines = re.sub(r"`{3,}", lambda run: "'" * len(run[0]), text).splitlines()
    return "```text\n" + "".join(f" {line}\n" for line in lines) + "```"


def _names(names: Sequence[str], shown: int) -> str:
    return some_of([*(code(name, 120) for name in names[:shown]), *names[shown:]], shown)


def _facts(summary: Summary, group: Group) -> str:
    status = {"": "", "new": "**new**", "known": "known"}[group.status]
    facts = (counted(len(group.failures), "failure"), status, code(summary.where(group)))
    return " · ".join(filter(None, facts))


def _in_full(summary: Summary, number: int, group: Group) -> str:
    facts = " · ".join(filter(None, (_facts(summary, group), code(group.place))))
    parts = [f"#### {number}. {code(group.cause)}", facts]
    parts += [block(group.excerpt[:4000])] if group.excerpt.strip() else []
    parts += [f"In {_names(group.tests, 3)}."]
    parts += [f"Reproduce: {code(group.reproduce, 500)}"] if group.reproduce else []
    return "\n\n".join(parts) + "\n\n"


def _in_brief(summary: Summary, group: Group) -> str:
    return f"- {code(group.cause, 140)} · {_facts(summary, group)} · {_names(group.tests, 1)}\n"


def as_markdown(summary: Summary, limit: int = COMMENT_LIMIT) -> str:
    """`limit` is in UTF-8 bytes, which satisfies a limit in characters too."""
    head = f"### {'✅' if summary.is_green else '❌'} {summary.headline}\n\n"
    head += "".join(
        f"**Problem:** {code(each, 300)}\n\n" for each in summary.problems[:_LISTED_AT_MOST]
    )
    if more := summary.problems[_LISTED_AT_MOST:]:
        head += f"And {counted(len(more), 'more problem')}.\n\n"
    lists = [(note.capitalize(), targets) for note, targets in summary.notes.items()]
    lists += [("Flaky", summary.flaky_tests), ("Fixed", summary.fixed)]
    tail = "".join(
        f"\n**{label}:** {_names(tests, _LISTED_AT_MOST)}\n" for label, tests in lists if tests
    )
    tail += as_table(summary.comparisons, code)
    room = limit - len(f"{head}{tail}".encode()) - _ROOM_FOR_THE_LAST_LINE

    # Every cause gets a line before any gets its trace, but the first few keep theirs.
    groups = summary.groups
    entries = [_in_brief(summary, group) for group in groups]
    sizes = [len(entry.encode()) for entry in entries]
    total, detailed, spent_on_detail = sum(sizes), 0, 0
    for n, group in enumerate(groups):
        full = _in_full(summary, n + 1, group)
        size = len(full.encode())
        if total + size - sizes[n] > room and (n >= 3 or spent_on_detail + size > room // 4):
            break
        total, spent_on_detail = total + size - sizes[n], spent_on_detail + size
        entries[n], sizes[n], detailed = full, size, n + 1
    while total > room and entries:
        entries.pop()
        total -= sizes.pop()
    left_out = []
    if brief := len(entries) - detailed:
        left_out.append(f"the traces of {counted(brief, 'cause')}")
    if unlisted := groups[len(entries) :]:
        failures = sum(len(group.failures) for group in unlisted)
        left_out.append(
            f"{counted(len(unlisted), 'more cause')} with {counted(failures, 'failure')}"
        )
    note = f"\n_Left out to fit: {', and '.join(left_out)}. `--format html` shows everything._\n"
    return (head + "".join(entries) + tail + (note if left_out else "")).rstrip() + "\n"
