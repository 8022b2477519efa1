"""The comparison with the last release, as a short table for a pull request."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import structs

from wheelyard.record.comparison import Comparison, Difference, line_to_add
from wheelyard.system.units import counted

_ROWS_AT_MOST = 12
_WORDS_AT_MOST = 40


def merged(comparisons: Iterable[Comparison]) -> list[Comparison]:
    """Each job of a pipeline compares its own wheels, with each destination."""
    rows: dict[Comparison, dict[tuple[str, ...], Difference]] = {}
    for each in comparisons:
        known = rows.setdefault(structs.replace(each, destination="", differences=()), {})
        for row in each.differences:
            key = (row.what, row.where)
            known[key] = min(known.get(key, row), row, key=_urgency)
    return [structs.replace(c, differences=tuple(known.values())) for c, known in rows.items()]


def as_table(comparisons: Sequence[Comparison], code: Callable[[str, int], str]) -> str:
    """`code` sets a text as code, cut to a length."""
    rows = [(each, row) for each in merged(comparisons) for row in each.differences]
    if not rows:
        return ""
    rows.sort(key=lambda pair: _urgency(pair[1]))

    def cell(text: str) -> str:
        return code(text, 100).replace("|", "¦")

    lines = ["", "#### Since the last release", "", "| Release | What | Then | Now | |"]
    lines.append("| --- | --- | --- | --- | --- |")
    for each, row in rows[:_ROWS_AT_MOST]:
        texts = (f"{each.project} {each.version}", row.subject, row.before, row.after)
        verdict = "**refused**" if row.is_refused else "acknowledged" if row.word else ""
        lines.append(f"| {' | '.join(map(cell, texts))} | {verdict} |")
    if more := rows[_ROWS_AT_MOST:]:
        lines += ["", f"And {counted(len(more), 'more row')}."]
    if refused := [row for _, row in rows if row.is_refused]:
        line = code(line_to_add(refused[:_WORDS_AT_MOST]), 4000)
        lines += ["", f"A release would be refused. If this is meant, add to envs/default: {line}"]
    return "\n".join(lines) + "\n"


def _urgency(row: Difference) -> tuple[bool, bool]:
    return not row.is_refused, not row.word
