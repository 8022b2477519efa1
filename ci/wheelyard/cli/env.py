import shlex

import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.errors import UsageError
from wheelyard.record.run import Source
from wheelyard.source.location import locate
from wheelyard.system import terminal


@click.command("env")
@options.source_argument
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@options.with_request(pythons=True, arches=True)
def command(request: Request, as_json: bool) -> None:
    """Show every setting for one target, its value, and the file and line that set it."""
    for name, chosen in (
        ("WY_PYTHON", request.pythons),
        ("WY_PLATFORM", request.platforms),
        ("WY_ARCH", request.arches),
    ):
        if len(chosen) > 1:
            raise UsageError("this shows one target", "Give one --python, --platform and --arch.")
        if chosen:
            request = request.setting(Source.TARGET, **{name: chosen[0]})
    with locate(request.source) as location:
        config = request.layers(location.root).resolve()
    if as_json:
        terminal.json_result(config.masked_values)
        return
    rows = [
        (f"{name}={shlex.quote(each.value)}", each.origin)
        for name, each in config.masked_values.items()
    ]
    rows += [
        (f"export {name}={shlex.quote(value)}", Source.ENV_FILE)
        for name, value in config.masked_exports.items()
    ]
    terminal.result("\n".join(f"{assignment:<52} # {origin}" for assignment, origin in rows))
