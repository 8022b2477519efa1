"""Finds the calls of cibuildwheel in GitHub workflows, as a release would run them."""

import itertools
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from wheelyard.onboarding.existing import calls
from wheelyard.onboarding.existing.calls import Call, Existing, items, table
from wheelyard.onboarding.existing.expressions import (
    UNKNOWN,
    UNKNOWN_TEXT,
    Partial,
    expand,
    may_hold,
    text_of,
)
from wheelyard.targets.ci_machines import CiMachine

_MAX_JOBS = 256
_MAX_DEPTH = 4
_MAX_STEPS = 200_000
_SCRIPT = re.compile(r"[\w./\\-]+\.(?:sh|py|ps1|cmd|bat)\b")
_SYSTEMS = {"linux": "Linux", "macos": "macOS", "windows": "Windows"}

Contexts = Mapping[str, Any]


def read(top: Path) -> Existing:
    found, reader = Existing(), _Reader(top)
    for path in sorted(top.glob(".github/workflows/*.y*ml")):
        if path.name.startswith("wheelyard-") or not path.is_file():
            continue
        name, text = str(path.relative_to(top)), calls.text_in(path)
        if calls.UPLOAD.search(text):
            found.uploaders.append(name)
        try:
            if re.search(r"cibuildwheel|CIBW_|\./\.github/", text):
                found.calls.extend(reader.started(name))
        except ValueError as error:
            found.unread.append(f"{name}: {error}")
    return found


def combinations(matrix: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The jobs of a matrix, by GitHub's rules for `exclude` and `include`."""
    axes = {k: items(v) for k, v in matrix.items() if k not in ("include", "exclude")}
    product = itertools.islice(itertools.product(*axes.values()), _MAX_JOBS**2) if axes else ()
    crossed = [dict(zip(axes, values, strict=True)) for values in product]
    rules = list(map(table, items(matrix.get("exclude"))))
    jobs = [job for job in crossed if not any(rule and _holds(job, rule) for rule in rules)]
    added = []
    for more in map(table, items(matrix.get("include"))):
        fitting = [job for job in jobs if all(job[k] == more[k] for k in axes if k in more)]
        for job in fitting:
            job.update(more)
        added += [] if fitting else [more]
    if len(jobs) + len(added) > _MAX_JOBS:
        raise ValueError(f"a matrix has over {_MAX_JOBS} jobs")
    return [*jobs, *added] or [{}]


def _holds(whole: Any, part: Any) -> bool:
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(_holds(whole.get(key), value) for key, value in part.items())
    if isinstance(whole, list) and isinstance(part, list):
        return whole[: len(part)] == part
    return bool(whole == part)


class _Reader:
    def __init__(self, top: Path) -> None:
        self._top, self._left = top, _MAX_STEPS
        self._document = cache(self._load)

    def _load(self, name: str) -> tuple[dict[str, Any], str]:
        text = calls.text_in(path) if (path := self._top / name).is_file() else ""
        return calls.load(text), calls.pinned_version(text)

    def _spend(self) -> None:
        """Aliases, and workflows that call one another, can multiply without end."""
        self._left -= 1
        if self._left < 0:
            raise ValueError(f"the workflows expand to over {_MAX_STEPS:,} steps and values")

    def _expanded(self, value: Any, contexts: Contexts, depth: int = 0) -> Any:
        self._spend()
        if depth > 2 * _MAX_DEPTH:
            return UNKNOWN
        if isinstance(value, dict):
            return {k: self._expanded(v, contexts, depth + 1) for k, v in value.items()}
        if isinstance(value, list):
            return [self._expanded(each, contexts, depth + 1) for each in value]
        return expand(value, contexts)

    def _texts(self, values: Any, contexts: Contexts) -> dict[str, str]:
        return {str(k): text_of(expand(v, contexts)) for k, v in table(values).items()}

    def started(self, name: str) -> Iterator[Call]:
        on = self._document(name)[0].get("on")
        events = on if isinstance(on, dict) else dict.fromkeys(map(text_of, items(on)))
        push = table(events.get("push"))
        on_tags = "push" in events and (
            not push.keys().isdisjoint(("tags", "tags-ignore"))
            or push.keys().isdisjoint(("branches", "branches-ignore"))
        )
        if events.keys() <= {"workflow_call"}:
            return
        github, inputs = Partial(), {}
        if on_release := on_tags or "release" in events:
            event = "release" if "release" in events else "push"
            github.update(event_name=event, ref_type="tag")
        elif "workflow_dispatch" in events:
            github.update(event_name="workflow_dispatch")
            inputs = _defaults(events["workflow_dispatch"])
        base = Call(on_release=on_release, on_pull_request="pull_request" in events)
        yield from self._workflow(name, {"github": github, "inputs": inputs}, base, 0)

    def _workflow(self, name: str, contexts: Contexts, base: Call, depth: int) -> Iterator[Call]:
        document, version = self._document(name)
        contexts = {**contexts, "env": self._texts(document.get("env"), contexts)}
        jobs = table(document.get("jobs"))
        for key, job in jobs.items():
            if not may_hold((job := table(job)).get("if"), contexts):
                continue
            start = table(table(job.get("defaults") or document.get("defaults")).get("run"))
            for matrix in self._matrix(job, jobs, contexts):
                self._spend()
                inner = {**contexts, "matrix": matrix}
                if (used := text_of(job.get("uses"))).startswith("./") and depth < _MAX_DEPTH:
                    on = table(self._document(used[2:])[0].get("on"))
                    given = table(self._expanded(job.get("with"), inner))
                    inputs = _defaults(on.get("workflow_call")) | given
                    yield from self._workflow(
                        used[2:], {**inner, "inputs": inputs}, base, depth + 1
                    )
                else:
                    folder = text_of(expand(start.get("working-directory", "."), inner))
                    here = replace(base, where=f"{name}, job {key}", version=version, folder=folder)
                    yield from self._job(job, inner, here)

    def _matrix(self, job: Mapping[str, Any], jobs: Mapping[str, Any], contexts: Contexts) -> Any:
        matrix = self._expanded(table(job.get("strategy")).get("matrix"), contexts)
        if matrix is UNKNOWN or table(matrix).get("include") is UNKNOWN:
            # Some projects write it out as the input of the job that computes it.
            for needed in items(job.get("needs")):
                for step in items(table(jobs.get(text_of(needed))).get("steps")):
                    for text in self._texts(table(step).get("with"), contexts).values():
                        with suppress(ValueError):
                            if "include" in (written := calls.load(text)):
                                return combinations(self._expanded(written, contexts))
            return [UNKNOWN]
        return combinations(table(matrix))

    def _job(self, job: Mapping[str, Any], contexts: Contexts, base: Call) -> Iterator[Call]:
        runs_on = self._expanded(job.get("runs-on"), contexts)
        labels = tuple(map(text_of, items(table(runs_on).get("labels", runs_on))))
        runner = Partial()
        if UNKNOWN_TEXT in "".join(labels):
            labels = ()
        elif labels:
            machine = CiMachine.labelled(labels)
            runner.update(os=_SYSTEMS[machine.system], arch=machine.github_arch)
        env = {**contexts["env"], **self._texts(job.get("env"), contexts)}
        steps = list(map(table, items(job.get("steps"))))
        texts = [f"{text_of(step.get('uses'))} {text_of(step.get('run'))}" for step in steps]
        keeps = any(re.search("upload|release|publish|wheels?\\b.*action", text) for text in texts)
        set_up: list[str] = []
        base = replace(base, labels=labels, keeps_wheels=keeps)
        found = list(
            self._steps(steps, {**contexts, "runner": runner, "env": env}, base, set_up, 0)
        )
        yield from (replace(call, set_up=tuple(dict.fromkeys(set_up))) for call in found)

    def _steps(
        self, steps: list[Any], contexts: Contexts, base: Call, set_up: list[str], depth: int
    ) -> Iterator[Call]:
        """What a step adds to GITHUB_ENV changes `contexts["env"]`."""
        for step in map(table, steps):
            self._spend()
            env = {**contexts["env"], **self._texts(step.get("env"), contexts)}
            inner = {**contexts, "env": env}
            if not may_hold(step.get("if"), inner):
                continue
            used, given = text_of(step.get("uses")), self._texts(step.get("with"), inner)
            if used.lower().startswith("pypa/cibuildwheel@"):
                yield replace(
                    base,
                    env=env,
                    folder=".",
                    package=given.get("package-dir", "."),
                    config_file=given.get("config-file", ""),
                    only=given.get("only", ""),
                    version=calls.pinned_version(used) or base.version,
                )
            elif used.startswith("./") and depth < _MAX_DEPTH:
                for name in ("action.yml", "action.yaml"):
                    action = self._document(f"{used}/{name}")[0]
                    own = {**inner, "inputs": _defaults(action) | given}
                    inside = items(table(action.get("runs")).get("steps"))
                    yield from self._steps(inside, own, base, set_up, depth + 1)
            elif script := text_of(expand(step.get("run"), inner)):
                folder = text_of(expand(step.get("working-directory", base.folder), inner))
                here = replace(base, env=env, folder=folder)
                # A step with variables for it may call it through make, tox or a script.
                is_told = any(str(name).startswith("CIBW_") for name in table(step.get("env")))
                is_hidden = is_told and not re.search("cibuildwheel|GITHUB_(ENV|OUTPUT)", script)
                yield from [here] if is_hidden else calls.calls_in(script, here)
                contexts["env"].update(_for_later_steps(script, env))
                names = (name.replace("\\", "/") for name in _SCRIPT.findall(script))
                set_up += (n for n in names if len(n) < 200 and (self._top / folder / n).is_file())


def _defaults(declaration: Any) -> dict[str, Any]:
    inputs = table(table(declaration).get("inputs"))
    return {name: table(each).get("default") for name, each in inputs.items()}


def _for_later_steps(script: str, env: Mapping[str, str]) -> dict[str, str]:
    # What is written under a condition, or computed, has a value that cannot be known.
    named = re.findall(r"\b(CIBW_\w+)=.*GITHUB_ENV", script)
    added = dict.fromkeys(named, UNKNOWN_TEXT)
    for words in calls.commands(script):
        if words[:1] == ["echo"] and words[-2:-1] == [">>"] and "GITHUB_ENV" in words[-1]:
            lines = calls.substituted(" ".join(words[1:-2]), env).splitlines()
            added |= calls.assignments(lines, env)
    return added
