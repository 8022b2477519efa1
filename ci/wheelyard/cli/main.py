"""The entry point, and the one place that prints errors and exits.

It imports little at the top, where Ctrl-C would still end in a traceback.
"""

import gc
import io
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _typeshed import ReadableBuffer


class _QuietPipe(io.FileIO):
    """Once the reader has gone, as `head` does, the work still ends with its true status."""

    def write(self, data: "ReadableBuffer") -> int:
        try:
            return super().write(data)
        except BrokenPipeError:
            return memoryview(data).nbytes


def _reopened(descriptor: int) -> io.TextIOWrapper:
    stream = io.BufferedWriter(_QuietPipe(descriptor, "w", closefd=False))
    return io.TextIOWrapper(stream, "utf-8", "backslashreplace", line_buffering=True)


def run(arguments: list[str]) -> int:
    if arguments in (["--help"], ["-h"]):
        from wheelyard.cli.overview import overview

        print(overview())
        return 0
    import click

    from wheelyard.cli.group import group

    try:
        return int(group.main(arguments, "wheelyard", standalone_mode=False) or 0)
    except click.ClickException as error:
        from wheelyard.system.masking import inert

        shown = io.StringIO()
        error.show(shown)
        print(inert(shown.getvalue()), end="", file=sys.stderr)
        return error.exit_code
    except click.Abort:
        raise KeyboardInterrupt from None
    except Exception as error:
        return _explain(error)


def _explain(error: Exception) -> int:
    from wheelyard import errors
    from wheelyard.system import interrupts, terminal

    if isinstance(error, OSError):
        error = errors.InfraError(
            str(error), "Check the path, its permissions and the free disk space."
        )
    if interrupts.received or not isinstance(error, errors.WheelyardError):
        raise error
    terminal.say(f"error: {error.message}", "red")
    if error.hint:
        terminal.say(error.hint)
    return error.status


def main() -> None:
    # Imports make many objects that live to the end, and looking through them is time lost.
    gc.set_threshold(50_000)
    try:
        from wheelyard.system import interrupts

        interrupts.listen()
        if sys.stdout and sys.stderr:
            sys.stdout, sys.stderr = _reopened(1), _reopened(2)
        status = run(sys.argv[1:])
    except BaseException as error:
        from wheelyard.system import interrupts

        # An import or a library may have turned the interrupt into any other exception.
        if not interrupts.received and not isinstance(error, KeyboardInterrupt):
            raise
    else:
        if not interrupts.received:
            interrupts.stop_listening()
            gc.freeze()
            sys.exit(status)
    try:
        print("interrupted", file=sys.stderr, flush=True)
    finally:
        # A normal exit would wait for threads that are blocked on the network.
        os._exit(interrupts.INTERRUPTED)
