"""Has bash source a list of env files, and explains what went wrong if it cannot."""

import os
import re
import shlex
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from wheelyard.config.settings import LISTS, NAMES
from wheelyard.errors import UsageError, suggest
from wheelyard.record.run import Value
from wheelyard.system import process, resources

TIMEOUT_SECONDS = 30.0
MAX_FILE_BYTES = 2**20
_HERE = Path(__file__).parent
_SHELL_OWN = ("_", "SHLVL", "PWD", "OLDPWD")


@dataclass(frozen=True)
class Sourced:
    values: dict[str, Value]
    exports: dict[str, str]


def source_layers(
    layers: Sequence[Path], root: Path, environment: Mapping[str, str], forced: Mapping[str, str]
) -> Sourced:
    for layer in layers:
        if layer.stat().st_size > MAX_FILE_BYTES:
            raise UsageError(f"{layer} is over the limit of 1 MiB", "Is it really an env file?")
    given = {**environment, **forced}
    with tempfile.TemporaryDirectory(prefix="wheelyard-env-") as folder:
        scratch = Path(folder)
        pairs = " ".join(f"[{name}]={shlex.quote(value)}" for name, value in forced.items())
        script = (
            f"__wy_scratch={shlex.quote(folder)} "
            f"__wy_loader={shlex.quote(str(_HERE / 'load.sh'))}\n"
            f"__wy_layers=({shlex.join(map(str, layers))}) __wy_lists='{' '.join(LISTS)}'\n"
            f"declare -A __wy_forced=({pairs})\n"
            f"source {shlex.quote(str(_HERE / 'layers.sh'))}"
        )
        done = process.run(["bash", "-c", script], cwd=root, env=given, timeout=TIMEOUT_SECONDS)
        _raise_any_failure(done, scratch, root)
        values = {}
        fields = _fields(scratch / "settings")
        for name, kind, origin, value in zip(*[iter(fields)] * 4, strict=True):
            values[name] = Value(value, _shown(origin, root))
            if kind == "array" and name in NAMES and name not in LISTS:
                raise UsageError(
                    f"{values[name].origin}: {name} takes one value, not an array",
                    f'Write {name}="...".',
                )
        exported = dict(entry.split("=", 1) for entry in _fields(scratch / "exports"))
    exports = {
        name: value
        for name, value in exported.items()
        if given.get(name) != value and not name.startswith("WY_") and name not in _SHELL_OWN
    }
    return Sourced(values, exports)


def _fields(path: Path) -> list[str]:
    return os.fsdecode(path.read_bytes()).split("\0")[:-1] if path.exists() else []


def _shown(place: str, root: Path) -> str:
    if place.startswith(f"{resources.ENVS}/"):
        return f"(built-in) envs/{place.removeprefix(f'{resources.ENVS}/')}"
    return place.removeprefix(f"{root}/")


def _raise_any_failure(done: process.Completed, scratch: Path, root: Path) -> None:
    output = done.output
    for copy, original in reversed([*zip(*[iter(_fields(scratch / "copies"))] * 2, strict=True)]):
        output = output.replace(copy, original)
    last_place, last_command = [*_fields(scratch / "last"), "", ""][:2]
    if done.timed_out:
        raise UsageError(
            f"{_shown(last_place, root)}: `{last_command}` timed out after {TIMEOUT_SECONDS:g} s",
            "Envs run for every target, with no input. Move slow work to WY_BEFORE_BUILD.",
        )
    if found := re.search(r"(?m)^(.+): line (\d+): (\w+)(?:\[.*\])?: unbound variable", output):
        raise UsageError(
            f"{_shown(found[1], root)}:{found[2]}: {found[3]} is not defined",
            suggest(
                found[3],
                set(NAMES) - {found[3]},
                f"Define it first, write ${{{found[3]}:-}} if it may be unset, or use single "
                "quotes if it is for a command that runs later.",
            ),
        )
    syntax = (
        r"(?m)^(.+?): (?:command substitution: )?line (\d+): "
        r"(.*(?:syntax error|unexpected EOF|bad substitution).*)"
    )
    if found := re.search(syntax, output):
        raise UsageError(
            f"{_shown(found[1], root)}:{found[2]}: {found[3]}",
            "Envs are bash. Look for an unclosed quote or `if`, or spaces around an `=`.",
        )
    if failure := _fields(scratch / "failure"):
        kind, place, detail = failure[:3]
        raise UsageError(*_explain(kind, _shown(place, root), detail, output))
    if not (scratch / "exports").exists():
        raise UsageError(
            f"{_shown(last_place, root)}: `{last_command}` ended the shell\n{output}".strip(),
            "To leave an env early without an error, use `return`.",
        )


def _explain(kind: str, place: str, detail: str, output: str) -> tuple[str, str]:
    if kind == "loop":
        return f"{place}: `source {detail}` makes a loop", "Move what they share to a third file."
    if kind == "missing":
        return f"{place}: cannot source {detail}", "Paths start from this env, or from the project."
    if kind == "binary":
        return f"{place}: this is not UTF-8 text (UTF-16, perhaps)", "Save the file as UTF-8."
    if spaced := re.match(r"(?:export )?(\w+)(?: +(\+?=) *|(\+?=) +)(.*)", detail):
        name, operator, value = spaced[1], spaced[2] or spaced[3], spaced[4]
        return f"{place}: `{detail}` is not an assignment", (
            f"bash allows no spaces around `=`. Write {name}{operator}{value}"
        )
    said = "\n".join(output.strip().splitlines()[-10:])
    hint = "Fix the command, or add `|| true` if it may fail."
    if re.match(r"WY_\w+=[^\s\"'$(]+ ", detail):
        hint = "Put quotes around a value that has spaces."
    return f"{place}: `{detail}` failed\n{said}".strip(), hint
