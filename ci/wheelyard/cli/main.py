"""The entry point, and the one place that prints errors and exits."""

import io
import signal
import sys
from importlib import import_module
from typing import NoReturn

import click

from wheelyard import __version__

# Listed here so that --help imports none of them.
COMMANDS = {
    "build": "Build, repair, check and test every target's wheel.",
    "run": "Run a whole job, such as presubmit or nightly.",
    "env": "Show every setting, and where it was set.",
    "check": "Run the gate on any wheels.",
    "stamp": "Change a wheel's version, name or tags.",
    "test": "Run the project's tests against wheels.",
    "lint": "Run the project's code checks.",
    "report": "Summarise JUnit reports by cause.",
    "plan": "Fix a job's matrix, version and date for CI.",
    "stage": "Put passed files in the staging store.",
    "promote": "Publish what a plan's jobs have staged.",
    "publish": "Publish a whole set of files at once.",
    "prune": "Remove old nightlies from a store.",
    "replay": "Build again exactly as a recorded run did.",
    "shell": "Open a target's build environment.",
    "exec": "Run one command in a target's build environment.",
    "bisect": "Find the first commit at which a job fails.",
    "image": "Build or push the container image.",
    "init": "Write envs, jobs and a CI workflow for a project.",
    "doctor": "Say what this machine can do, and what it lacks.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            from wheelyard.errors import suggest

            ctx.fail(f"there is no command named {cmd_name!r}. {suggest(cmd_name, COMMANDS)}")
        command: click.Command = import_module(f"wheelyard.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="wheelyard")
def _wheelyard() -> None:
    """Takes a native Python project from a commit to published wheels."""


def _interrupt(*_: object) -> None:
    from wheelyard import process

    # A second signal must not cut the clean-up short.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    process.cancel_all()
    raise KeyboardInterrupt


def run(arguments: list[str]) -> int:
    try:
        return int(_wheelyard.main(arguments, "wheelyard", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except BaseException as error:
        return _explain(error)


def _explain(error: BaseException) -> int:
    from wheelyard import errors, terminal

    if isinstance(error, click.Abort | KeyboardInterrupt | errors.Cancelled):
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
