"""The entry point, and the one place that prints errors and exits."""

import io
import signal
import sys
from typing import NoReturn

from wheelyard.cli.overview import overview


def _interrupt(*_: object) -> None:
    from wheelyard.system import process

    # A second signal must not cut the clean-up short.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    process.cancel_all()
    raise KeyboardInterrupt


def run(arguments: list[str]) -> int:
    if arguments in (["--help"], ["-h"]):
        print(overview())
        return 0
    import click

    from wheelyard.cli.group import group

    try:
        return int(group.main(arguments, "wheelyard", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort:
        return _explain(KeyboardInterrupt())
    except BaseException as error:
        return _explain(error)


def _explain(error: BaseException) -> int:
    from wheelyard import errors
    from wheelyard.system import terminal

    if isinstance(error, KeyboardInterrupt | errors.Cancelled):
        terminal.say("interrupted")
        return errors.INTERRUPTED
    if isinstance(error, OSError):
        error = errors.InfraError(
            str(error), "Check the path, its permissions and the free disk space."
        )
    if not isinstance(error, errors.WheelyardError):
        raise error
    terminal.say(f"error: {error.message}", "red")
    if error.hint:
        terminal.say(error.hint)
    return error.status


def main() -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # `nohup` ignores SIGHUP on purpose.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    sys.exit(run(sys.argv[1:]))
