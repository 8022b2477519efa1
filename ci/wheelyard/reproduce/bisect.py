"""Finds the first bad commit, in work trees of its own."""

import os
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from wheelyard.config.request import Request
from wheelyard.errors import InfraError, UsageError, WheelyardError, WorkError
from wheelyard.jobs.run import run_job
from wheelyard.source import checkout
from wheelyard.system import git, process, terminal
from wheelyard.system.credentials import without_credentials
from wheelyard.system.files import remove_tree

Verdict = Literal["good", "bad", "skip"]
Trial = Callable[[Path, str], Verdict]
"""Takes the project's folder at a commit, and that commit."""

_GIT_SKIP_STATUS = 125


def job_trial(request: Request, job: str) -> Trial:
    def trial(project: Path, commit: str) -> Verdict:
        one = replace(request, source=project, output=request.output / commit[:12], debugging=True)
        try:
            errors = run_job(one, job).errors
        except WheelyardError as error:
            errors = [error]
        for each in errors[:1]:
            terminal.say(str(each))
        if not errors:
            return "good"
        return "skip" if all(isinstance(each, InfraError) for each in errors) else "bad"

    return trial


def command_trial(argv: Sequence[str]) -> Trial:
    env = without_credentials(os.environ)
    env |= {"WY_NO_UPLOAD": "1", "WY_SHARED_CACHE_MODE": "read"}

    def trial(project: Path, commit: str) -> Verdict:
        done = process.run(
            argv, cwd=project, env=env, sink=lambda text: terminal.say(text.rstrip("\n"))
        )
        if done.ok:
            return "good"
        return "skip" if done.status in (InfraError.status, _GIT_SKIP_STATUS) else "bad"

    return trial


def bisect(project: Path, good: str, bad: str, trial: Trial) -> str:
    """Returns the first bad commit's hash and subject."""
    if not project.is_dir() or not (top := git.top_level(project)):
        raise UsageError(f"{project} is not in a git repository")
    ends = {revision: git.commit_of(top, revision) for revision in (good, bad)}
    first, last = ends[good], ends[bad]
    if not first or not last:
        raise UsageError(f"{bad if first else good!r} is not a commit", "Fetch it first.")
    if first == last or not git.attempt(top, "merge-base", "--is-ancestor", first, last).ok:
        raise UsageError(f"{good} is not an ancestor of {bad}", "Are --good and --bad swapped?")
    with tempfile.TemporaryDirectory(prefix="wheelyard-bisect-") as scratch:

        def judge(commit: str) -> Verdict:
            remove_tree(tree := Path(scratch, "tree"))
            checkout.check_out(top, commit, tree)
            folder = tree / project.resolve().relative_to(top)
            verdict = trial(folder, commit) if folder.is_dir() else "skip"
            terminal.say(f"{verdict}: {_described(top, commit)}")
            return verdict

        for commit, wanted in ((first, "good"), (last, "bad")):
            if (verdict := judge(commit)) == "skip":
                raise InfraError(f"the {wanted} end could not be tried", "See the failure above.")
            if verdict != wanted:
                raise WorkError(
                    f"the {wanted} end is {verdict}: {_described(top, commit)}",
                    "Choose other ends.",
                )
        return _narrow(top, first, last, judge)


def _narrow(top: Path, first: str, last: str, judge: Callable[[str], Verdict]) -> str:
    good, skipped = [first], set[str]()
    while True:
        # Best first: the commit that splits what is left most evenly.
        ranked = git.text(top, "rev-list", "--bisect-all", last, "--not", *good).splitlines()
        suspects = [line.split()[0] for line in ranked]
        if not (
            untried := [commit for commit in suspects if commit != last and commit not in skipped]
        ):
            break
        if (verdict := judge(untried[0])) == "bad":
            last = untried[0]
        elif verdict == "good":
            good.append(untried[0])
        else:
            skipped.add(untried[0])
    if len(suspects) > 1:
        listed = "\n".join(_described(top, commit) for commit in suspects)
        raise InfraError(f"some commits could not be tried. The first bad one is among:\n{listed}")
    return _described(top, last)


def _described(top: Path, commit: str) -> str:
    return git.text(top, "log", "-1", "--no-show-signature", "--format=%H %s", commit)
