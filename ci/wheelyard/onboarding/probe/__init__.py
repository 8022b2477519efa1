"""`init --probe`: builds, adds what was missing to envs/default, and builds again."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from wheelyard.config.request import Request
from wheelyard.config.settings import Config
from wheelyard.errors import InfraError, WheelyardError, WorkError
from wheelyard.jobs.run import run_job
from wheelyard.jobs.session import job_configs, ready_to_run
from wheelyard.onboarding.probe import carried
from wheelyard.onboarding.probe.env_files import EnvFiles
from wheelyard.onboarding.probe.packages import Packages
from wheelyard.record.remedy import Lacking, Remedy
from wheelyard.system import terminal
from wheelyard.targets.target import Target

MOST_BUILDS = 20
_ORIGIN = "init --probe"
_TEMPORARY_NAME = re.compile(r"(tmp|mesonpy-|wheelyard-run-|/cc)\w{6,8}")


@dataclass(frozen=True)
class Outcome:
    error: WheelyardError | None
    remedies: Sequence[Remedy] = ()
    """Where there is no error, these are for modules that were left out."""
    log: str = ""

    def is_better_than(self, other: "Outcome") -> bool:
        if not self.error:
            return bool(other.error) or set(self.remedies) != set(other.remedies)
        if not other.error:
            return False
        mine, theirs = (_TEMPORARY_NAME.sub("", each.message) for each in (self.error, other.error))
        return mine != theirs or not set(self.remedies) <= set(other.remedies)


@dataclass(frozen=True)
class Probed:
    target: Target
    outcome: Outcome
    added: Sequence[tuple[str, str]]
    """Each line, with its env."""
    notes: Sequence[str]
    """Why something that the build lacks was not added."""


def probe(request: Request, *, envs_are_new: bool = False) -> Iterator[Probed]:
    """One target after another, so that each starts from what the last one found.

    Envs that `init` has just carried over are on trial too. Those that a person wrote are not.
    """
    request = replace(request.setting(_ORIGIN, WY_TEST_COMMAND=""), debugging=True)
    here = request.setting(_ORIGIN, WY_BUILDER="wheelyard") if envs_are_new else request
    # One build covers all the packages of a set.
    targets = {
        (c.target.python, c.target.platform, c.target.arch): c.target for c in job_configs(here)
    }
    for (python, platform, arch), target in targets.items():
        one = replace(request, pythons=(python,), platforms=(platform,), arches=(arch,))
        yield _Probe(one, target, envs_are_new).run()


class _Probe:
    def __init__(self, request: Request, target: Target, envs_are_new: bool) -> None:
        self._request, self._target, self._envs_are_new = request, target, envs_are_new
        self._packages = Packages(request)
        self._env = EnvFiles(request.source)
        self._tried: set[frozenset[str]] = set()
        self._outcomes: list[Outcome] = []

    def run(self) -> Probed:
        taken_over = carried.taking_over(self._config()) if self._envs_are_new else []
        self._env.add(taken_over, self._config())
        outcome = self._mend(self._build())
        if taken_over and outcome.error:
            self._env.take_back_to(0)
            self._packages.notes.append("the envs are as they were, so cibuildwheel builds it")
        elif outcome is not self._outcomes[-1]:
            # The output folder and the log must be those of the env that stays.
            outcome = self._build()
        return Probed(self._target, outcome, self._env.lines, self._packages.notes)

    def _mend(self, outcome: Outcome) -> Outcome:
        """Keeps each addition that changes something, and never trades a wheel for a failure."""
        while len(self._outcomes) < MOST_BUILDS and (batch := self._next_batch(outcome)):
            kept = len(self._env.added)
            self._env.add(batch, self._config())
            for each in batch:
                terminal.say(f"{self._target.id}: trying {each.line}: {each.why}")
            self._packages.keep_locked()
            after = self._build()
            if not outcome.error and after.error:
                after = self._mend(after)
            if after.is_better_than(outcome):
                outcome = after
                continue
            lines = ", ".join(each.line for each in batch)
            cause = "it broke the build" if after.error and not outcome.error else "it did not help"
            self._packages.notes.append(f"{lines} was taken out again: {cause}")
            self._env.take_back_to(kept)
            self._packages.keep_locked()
        return outcome

    def _next_batch(self, outcome: Outcome) -> Sequence[Remedy]:
        usable = self._packages.usable(outcome.remedies, optional=not outcome.error)
        usable = [each for each in usable if each.line not in {r.line for r in self._env.added}]
        # A switch is tried alone, or the one that works could not be told from the others.
        together = [each for each in usable if each.file or not each.is_guess]
        alone = [each for each in usable if each not in together or not outcome.error]
        batches = [together, *([each] for each in alone)]
        if outcome.error and self._envs_are_new:
            named, others = carried.undoings(self._config(), outcome.error.message, self._env.added)
            batches = [named, *batches, *others]
        for batch in batches:
            lines = frozenset(each.line for each in (*self._env.added, *batch))
            if batch and lines not in self._tried:
                self._tried.add(lines)
                return batch
        return ()

    def _config(self) -> Config:
        request = self._request
        return ready_to_run(request.layers(request.source).resolve(self._target))

    def _build(self) -> Outcome:
        try:
            recorder = run_job(self._request, None)
        except WorkError as error:
            outcome = _failed(error)
        else:
            entries = recorder.record.targets
            outcome = Outcome(None, [each for entry in entries for each in entry.remedies])
            if recorder.errors:
                failed = next(each for each in entries if each.status in ("failed", "broken"))
                outcome = _failed(recorder.errors[0], str(recorder.output / failed.log))
        self._outcomes.append(outcome)
        return outcome


def _failed(error: WheelyardError, log: str = "") -> Outcome:
    # The network says nothing of whether an addition helped.
    if isinstance(error, InfraError):
        raise error
    return Outcome(error, error.remedies if isinstance(error, Lacking) else (), log)
