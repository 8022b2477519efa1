from dataclasses import replace

import click
from msgspec import structs

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.config.settings import Settings
from wheelyard.forges import context
from wheelyard.jobs.session import chosen_targets, job_named, resolve_all
from wheelyard.runners import image as images
from wheelyard.source.snapshot import locate
from wheelyard.system import git, terminal
from wheelyard.toolchain import catalog
from wheelyard.toolchain.locks import Locked, lock_for

_job_option = click.option("--job", help="Take the targets and envs of this job.")


@click.group("image")
def command() -> None:
    """Build or push the image that holds the toolchains of the chosen targets."""


@command.command("build")
@options.source_argument
@_job_option
@options.with_request(pythons=True, arches=True)
def build(request: Request, job: str | None) -> None:
    """Build the image, and print its name. The tag is a hash of all that goes into it."""
    terminal.result(images.build(*_inputs(request, job)).name)


@command.command("push")
@options.source_argument
@_job_option
@options.with_request(pythons=True, arches=True)
def push(request: Request, job: str | None) -> None:
    """Push the image: also as `latest` on the main branch, or as `pr-N` for a pull request."""
    settings, components = _inputs(request, job)
    images.require_pushable(settings)
    ci = context.detect()
    if not ci.system and request.source.is_dir():
        ci = structs.replace(
            ci, branch=git.attempt(request.source, "branch", "--show-current").text
        )
    image = images.pull_or_build(settings, components)
    terminal.result("\n".join(images.push(settings, image, ci)))


def _inputs(request: Request, job_name: str | None) -> tuple[Settings, list[Locked]]:
    with locate(request.source) as location:
        job = job_named(location, job_name)
        layers = request.layers(location.root, job.envs)
        every = [
            c.settings for c in resolve_all(request, layers, chosen_targets(request, layers, job))
        ]
    components = [
        lock_for(part, each) for each in every for part in catalog.for_target(each).values()
    ]
    return replace(
        every[0], runner="podman" if every[0].runner == "podman" else "docker"
    ), components
