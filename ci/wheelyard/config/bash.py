"""Has bash source a list of env files, and explains what went wrong if it cannot."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from wheelyard.config.settings import LISTS, NAMES
from wheelyard.errors import InfraError, UsageError, suggest
from wheelyard.record.run import Value
from wheelyard.system import process, resources

TIMEOUT_SECONDS = 30.0
MAX_FILE_BYTES = 2**20
_HERE = Path(__file__).parent
_SHELL_OWN = ("_", "SHLVL", "PWD", "OLDPWD", "PS4", "BASH_XTRACEFD")
_END = "\0end\0\0\0\0"
_SETTING_CHANGED = re.compile(r"\b(WY_\w+)(?:\[.*?\])?[+:]?=| (WY_\w+)(?= |$)")
_TRACED_EXPORT = re.compile(r"(?m)^\++ (?:export|(?:declare|typeset) -\w*x\w*) (?!-n)(.*)")
_TRACED_NAME = re.compile(r"\$?'(\w+)(?:'\\''|[^'])*'?|(\w+)\S*")


@dataclass(frozen=True)
class Sourced:
    values: dict[str, Value]
    exports: dict[str, str]


class _Report(NamedTuple):
    """One call of __wy_tell in layers.sh."""

    trace: str
    """What bash ran since the last one, expanded."""
    kind: str
    details: list[str]


def source_layers(
    layers: Sequence[Path], root: Path, environment: Mapping[str, str], forced: Mapping[str, str]
) -> Sourced:
    for layer in layers:
        if layer.stat().st_size > MAX_FILE_BYTES:
            raise UsageError(f"{layer} is over the limit of 1 MiB", "Is it really an env file?")
    given = {**environment, **forced}
    pairs = " ".join(f"[{name}]={shlex.quote(value)}" for name, value in forced.items())
    script = (
        f"__wy_loader={shlex.quote(str(_HERE / 'load.sh'))}\n"
        f"__wy_layers=({shlex.join(map(str, layers))}) __wy_lists=({' '.join(LISTS)})\n"
        f"declare -A __wy_forced=({pairs})\n"
        f"source {shlex.quote(str(_HERE / 'layers.sh'))}"
    )
    done = process.run(
        ["bash", "-c", script], cwd=root, env=given, timeout=TIMEOUT_SECONDS, capture=True
    )
    told, _, exported = os.fsdecode(done.stdout).partition(_END)
    fields = told.split("\0")
    reports = [
        _Report(fields[n], fields[n + 1], fields[n + 2 : n + 5])
        for n in range(0, len(fields) - 4, 5)
    ]
    _raise_any_failure(done, reports, root, finished=bool(exported))
    named = _named_exports(reports)
    exports = {
        name: value
        for name, _, value in (entry.partition("=") for entry in exported.split("\0")[:-1])
        if (given.get(name) != value or name in named)
        and not name.startswith(("WY_", "__wy_"))
        and name not in _SHELL_OWN
    }
    return Sourced(_settings(reports, root), exports)


def _told(reports: Sequence[_Report], kind: str) -> list[list[str]]:
    return [report.details for report in reports if report.kind == kind]


def _settings(reports: Sequence[_Report], root: Path) -> dict[str, Value]:
    origins = {
        assigned or named: _shown(place, root)
        for place, command, _ in _told(reports, "command")
        for assigned, named in _SETTING_CHANGED.findall(command)
    }
    values = {}
    for name, attributes, value in _told(reports, "setting"):
        values[name] = Value(value, origins.get(name, ""))
        if "a" in attributes and name in NAMES and name not in LISTS:
            raise UsageError(
                f"{values[name].origin}: {name} takes one value, not an array",
                f'Write {name}="...".',
            )
    return values


def _named_exports(reports: Sequence[_Report]) -> set[str]:
    """What the envs export, whether or not that changes its value."""
    names: set[str] = set()
    for report in reports:
        for arguments in _TRACED_EXPORT.findall(report.trace):
            names.update(quoted or bare for quoted, bare in _TRACED_NAME.findall(arguments))
    for _, command, options in _told(reports, "command"):
        if "a" in options:
            names.update(re.findall(r"^(\w+)\+?=", command))
    return names


def _shown(place: str, root: Path) -> str:
    if place.startswith(f"{resources.ENVS}/"):
        return f"(built-in) envs/{place.removeprefix(f'{resources.ENVS}/')}"
    return place.removeprefix(f"{root}/")


def _raise_any_failure(
    done: process.Completed, reports: Sequence[_Report], root: Path, *, finished: bool
) -> None:
    output = done.output
    for copy, original, _ in _told(reports, "copy"):
        output = output.replace(f"{copy}:", f"{original}:")
    last_place, last_command, _ = [["", "", ""], *_told(reports, "command")][-1]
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
    if "cannot create temp file" in output:
        raise InfraError(
            f"{_shown(last_place, root)}: bash cannot write a temporary file",
            "Free some space in the temporary folder, or set TMPDIR.",
        )
    if failures := _told(reports, "failure"):
        # The first is the cause of any that follow.
        kind, place, detail = failures[0]
        raise UsageError(*_explain(kind, _shown(place, root), detail, output))
    if not finished or not done.ok:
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
