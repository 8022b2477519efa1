import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.config.settings import Settings
from wheelyard.system import terminal
from wheelyard.system.units import format_size, parse_size
from wheelyard.workspace import cache_folder


@click.group("cache")
def command() -> None:
    """Show or trim the folder of toolchains, downloads and Python environments."""


@command.command("info")
@options.project_option
@options.with_request()
def info(request: Request) -> None:
    """Show where the cache is, what it holds, and its limits."""
    settings = _settings(request)
    entries = cache_folder.entries(settings.cache_dir)
    rows = [("", "entries", "size", "limit")]
    for kind in sorted({entry.kind for entry in entries}):
        sizes = [entry.size for entry in entries if entry.kind == kind]
        rows.append((kind, str(len(sizes)), format_size(sum(sizes)), ""))
    limit = "none" if settings.cache_size is None else format_size(settings.cache_size)
    rows.append(("in all", str(len(entries)), format_size(sum(e.size for e in entries)), limit))
    compiled = format_size(cache_folder.size_of(settings.compiler_cache_dir))
    rows.append(("compiler cache", "", compiled, format_size(settings.compiler_cache_size)))
    terminal.result(f"{settings.cache_dir}\n{terminal.table(rows)}")


@command.command("trim")
@click.option(
    "--to",
    "limit",
    callback=options.parsed_by(parse_size),
    metavar="SIZE",
    help="As 5GiB, or 0B for all that is not in use. [default: WY_CACHE_SIZE]",
)
@options.project_option
@options.with_request()
def trim(request: Request, limit: int | None) -> None:
    """Remove what was used longest ago, until the rest fits. ccache trims its own folder."""
    settings = _settings(request)
    limit = settings.cache_size if limit is None else limit
    removed = [] if limit is None else cache_folder.trim(settings.cache_dir, limit)
    for entry in removed:
        terminal.result(f"removed {entry.path} ({format_size(entry.size)})")
    terminal.say(f"freed {format_size(sum(entry.size for entry in removed))}")


def _settings(request: Request) -> Settings:
    return request.layers(request.source.resolve()).resolve().settings
