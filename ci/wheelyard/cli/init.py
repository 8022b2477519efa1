from pathlib import Path

import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.onboarding.scaffold import guess_ci, scaffold
from wheelyard.system import terminal


@click.command("init")
@click.argument(
    "source",
    type=click.Path(path_type=Path, exists=True, file_okay=False, resolve_path=True),
    default=".",
)
@click.option("--ci", type=click.Choice(["github", "gitlab"]), help="[default: by the git remote]")
@click.option("--probe", is_flag=True, help="Build, and add what is missing to envs/default.")
@options.with_request(pythons=True, arches=True)
def command(request: Request, ci: str | None, probe: bool) -> int:
    """Write envs/default, wheelyard.yaml and a CI workflow. Nothing is overwritten.

    Linux options in [tool.cibuildwheel] are carried over, and the rest are listed. The options
    that choose targets and settings are for --probe.
    """
    source = request.source
    envs_are_new = not (source / "envs").exists()
    made = scaffold(source, ci or guess_ci(source))
    for path, text in made.files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("x", encoding="utf-8") as stream:
                stream.write(text)
            terminal.result(f"wrote {path}")
        except FileExistsError:
            terminal.result(f"kept {path}, which was already there")
    for option, advice in made.not_carried.items():
        terminal.result(f"not carried over: {option}: {advice}")
    if probe:
        from wheelyard.cli.probe import show_probe

        if status := show_probe(request, envs_are_new=envs_are_new):
            return status
    terminal.say("Try it with: wheelyard run presubmit")
    return 0
