"""Ends a failed step with the lines that would mend it, and notices modules that were left out."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath

from wheelyard.builders.advice import Advisor
from wheelyard.builders.advice.inspection import advisor_for, pkg_config_misses
from wheelyard.builders.advice.sources import Sources
from wheelyard.errors import WorkError
from wheelyard.jobs.task import Bench, Made
from wheelyard.record.remedy import Lacking, described
from wheelyard.wheel.archive import Archive

_Run = Callable[[Bench, Made], Made]


def advised(run: _Run) -> _Run:
    """For a step that finds faults in a wheel."""

    def step(bench: Bench, made: Made) -> Made:
        try:
            return run(bench, made)
        except Lacking:
            raise
        except WorkError as error:
            left_out, bench.log.entry.remedies = bench.log.entry.remedies, []
            if remedies := _advisor(bench).for_faults(error.message) or left_out:
                raise Lacking(error.message, remedies) from None
            raise

    return step


def minding_modules(repair: _Run) -> _Run:
    """A wheel that lacks some of its modules gets a warning. Repair refuses one that has none."""

    def step(bench: Bench, made: Made) -> Made:
        if bench.task.config.target.is_pure:
            return repair(bench, made)
        advisor, output = _advisor(bench), bench.log.output_of("build")
        try:
            repaired = repair(bench, made)
        except WorkError as error:
            is_pure = "is pure Python" in error.message
            misses = pkg_config_misses(bench.workspace)
            if is_pure and (remedies := advisor.for_pure(output, misses)):
                raise Lacking(error.message, remedies) from None
            raise
        built = {name for part in made.parts if part.built for name in _modules(part.built)}
        if remedies := advisor.for_left_out(built, output, bench.settings.left_out):
            bench.log.entry.remedies = remedies
            bench.log.write(f"{described(remedies)}\n")
        return repaired

    return step


def _modules(wheel: Path) -> set[str]:
    with Archive(wheel) as archive:
        paths = [PurePosixPath(name) for name in archive.by_name if name.endswith(".so")]
    stems = {path.name.partition(".")[0] for path in paths}
    return stems | {path.parent.name for path in paths if path.name.startswith("__init__.")}


def _advisor(bench: Bench) -> Advisor:
    session = bench.task.session
    project = session.snapshot.project
    sources = session.machine.once((Sources, project), lambda: Sources(project))
    return advisor_for(bench.workspace, sources)
