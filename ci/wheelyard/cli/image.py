from dataclasses import replace

import click
from msgspec import structs

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.config.settings import Settings
from wheelyard.forges import context
from wheelyard.jobs.session import job_configs
from wheelyard.runners import image as images
from wheelyard.system import git, terminal
from wheelyard.toolchain.component import Locked
from wheelyard.workspace.providers import image_contents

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
    every = [config.settings for config in job_configs(request, job_name)]
    runner = "podman" if every[0].runner == "podman" else "docker"
    return replace(every[0], runner=runner), image_contents(every)
