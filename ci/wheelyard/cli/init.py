from pathlib import Path
from typing import Any

import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.onboarding.scaffold import Choices, Scaffold, scaffold
from wheelyard.system import terminal
from wheelyard.system.files import write_whole


@click.command("init")
@click.argument(
    "source",
    type=click.Path(path_type=Path, exists=True, file_okay=False, resolve_path=True),
    default=".",
)
@click.option("--ci", type=click.Choice(["github", "gitlab"]), help="[default: by the git remote]")
@click.option(
    "--pypi-releases/--no-pypi-releases",
    default=None,
    help="Upload releases to PyPI. [default: if a workflow does so now]",
)
@click.option("--pypi-nightlies", is_flag=True, help="Upload nightlies to PyPI.")
@click.option(
    "--workflows/--no-workflows",
    "reads_workflows",
    default=True,
    help="Read how the repository's CI calls cibuildwheel. [default: yes]",
)
@click.option(
    "--compare/--no-compare",
    "compares",
    default=None,
    help="Ask the index for the last release. [default: if the project seems to have one]",
)
@click.option("--probe", is_flag=True, help="Build, and add what is missing to envs/default.")
@options.with_request(pythons=True, arches=True)
def command(request: Request, probe: bool, **choices: Any) -> int:
    """Write envs, wheelyard.yaml and CI workflows. Nothing is overwritten.

    What cibuildwheel builds for the project is carried over, and the rest is listed. A second
    project of a repository is added to wheelyard's workflows. The options that choose targets and
    settings are for --probe.
    """
    envs_are_new = not (request.source / "envs").exists()
    made = scaffold(request.source, Choices(**choices))
    _write(made)
    if made.comparison:
        terminal.result(f"\nThe matrix, beside the last release ({made.comparison.version}):")
        terminal.result(terminal.table(made.comparison.rows))
    if made.notes:
        terminal.result("\n" + "\n".join(f"not carried over: {note}" for note in made.notes))
    if probe:
        from wheelyard.cli.probe import show_probe

        if status := show_probe(request, envs_are_new=envs_are_new):
            return status
    terminal.say("Try it with: wheelyard run presubmit")
    return 0


def _write(made: Scaffold) -> None:
    for path, text in made.files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("x", encoding="utf-8") as stream:
                stream.write(text)
            terminal.result(f"wrote {path}")
        except FileExistsError:
            terminal.result(f"kept {path}, which was already there")
    for path, text in made.extended.items():
        write_whole(path, text.encode())
        terminal.result(f"added this project's jobs to {path}")
