"""Progress on stderr and results on stdout, with secrets masked and CI commands defused."""

import json
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import msgspec

from wheelyard.system.masking import inert, mask

if TYPE_CHECKING:
    from rich.progress import Progress

_UNSAFE_IN_JSON = re.compile(r"#(?=#\[)|[\x7f-\x9f\ud800-\udfff]")
_lock = threading.RLock()
_board: "Progress | None" = None


def say(message: str, style: str = "") -> None:
    text = inert(message)
    with _lock:
        if _board:
            _board.console.print(text, style=style, markup=False, highlight=False, soft_wrap=True)
        elif style and sys.stderr.isatty():
            from rich.console import Console

            Console(stderr=True, soft_wrap=True).print(
                text, style=style, markup=False, highlight=False
            )
        else:
            print(text, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    say(f"warning: {message}", "yellow")


def result(text: str) -> None:
    """For prose. Masking would break the markup of a serialised document."""
    print(inert(text), flush=True)


def document_result(text: str) -> None:
    """For serialised text, whose values were masked and defused before they went in."""
    print(text.removesuffix("\n"), flush=True)


def json_result(document: object) -> None:
    document_result(as_json(_masked(msgspec.to_builtins(document))))


def as_json(document: object, indent: int | None = 1) -> str:
    """JSON that keeps every value, and that a CI runner cannot take for a command."""
    text = json.dumps(msgspec.to_builtins(document), indent=indent, ensure_ascii=False)
    return _UNSAFE_IN_JSON.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def _masked(value: object) -> object:
    if isinstance(value, dict):
        return {key: _masked(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_masked(each) for each in value]
    return mask(value) if isinstance(value, str) else value


def ci_command(line: str) -> None:
    """The only way to print something that the CI runner should act on."""
    with _lock:
        print(line, file=sys.stderr, flush=True)


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


@contextmanager
def activity(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A live line on a terminal, with a bar where `total` is known. Yields `advance(amount)`."""
    global _board
    if not sys.stderr.isatty():
        yield lambda amount: None
        return
    with _lock:
        board = _board = _board or _new_board()
        task = board.add_task(inert(label), total=total)
    try:
        yield lambda amount: board.advance(task, amount)
    finally:
        with _lock:
            board.remove_task(task)
            if not board.tasks:
                board.stop()
                _board = None


def _new_board() -> "Progress":
    from rich import progress
    from rich.console import Console

    board = progress.Progress(
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
        redirect_stdout=False,
    )
    board.start()
    return board
