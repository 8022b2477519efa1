"""The steps of each kind of task, in order. Each task first gets its toolchain."""

from collections.abc import Callable
from dataclasses import dataclass

from wheelyard.jobs import checking, lint, sdists, testing, wheels
from wheelyard.jobs.advice import advised, minding_modules
from wheelyard.jobs.sets import lending
from wheelyard.jobs.task import Bench, Made
from wheelyard.record.run import TaskKind


@dataclass(frozen=True)
class Step:
    name: str
    run: Callable[[Bench, Made], Made]
    when: Callable[[Bench, Made], object] = lambda bench, made: True
    recorded: bool = True
    """False for a step that only passes a file from one task to another."""
    fills_a_core: bool = False
    """Compilers queue for the cores by themselves. Other busy steps must wait for one."""


STEPS = {
    TaskKind.WHEEL: [
        Step("borrow", wheels.borrow, when=wheels.may_borrow, recorded=False),
        Step("await needs", lending.for_build, when=lending.builds_on_some, recorded=False),
        Step("await sdist", sdists.wait_for, when=sdists.comes_from_its_task, recorded=False),
        Step("sdist", sdists.make_for_wheel, when=sdists.is_still_needed),
        Step("build", wheels.build, when=lambda bench, made: not made.file),
        Step(
            "repair", advised(minding_modules(wheels.repair)), when=lambda bench, made: made.built
        ),
        Step("stamp", wheels.stamp, when=lambda bench, made: made.repaired),
        Step("clear", wheels.clear_build, when=lambda bench, made: made.built, recorded=False),
        Step("share", wheels.share, when=checking.has_file, recorded=False),
        Step("await siblings", lending.for_checks, when=lending.are_wanted, recorded=False),
        Step("check", advised(checking.check_wheel), when=checking.has_file, fills_a_core=True),
        Step("test", testing.test, when=testing.is_wanted, fills_a_core=True),
    ],
    TaskKind.SDIST: [
        Step("await needs", lending.for_build, when=lending.builds_on_some, recorded=False),
        Step("build", sdists.build),
        Step("check", checking.check_sdist),
    ],
    TaskKind.LINT: [
        Step("lint", lint.lint),
    ],
}
