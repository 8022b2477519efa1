"""Runs a plan's tasks side by side, each through its steps."""

import threading
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from wheelyard.jobs.delivery import deliver
from wheelyard.jobs.packages.serving import helpers
from wheelyard.jobs.recording import new_entry
from wheelyard.jobs.sdists import builds_from_sdist
from wheelyard.jobs.session import Session
from wheelyard.jobs.sets import lending
from wheelyard.jobs.steps import STEPS
from wheelyard.jobs.task import Bench, Made, Task, open_bench
from wheelyard.record.plan import Plan, Planned
from wheelyard.record.recorder import Recorder
from wheelyard.record.run import RunRecord, TaskKind
from wheelyard.system import process
from wheelyard.workspace.pins import Pins


def run_plan(
    session: Session,
    plan: Plan,
    recorder: Recorder,
    ids: Collection[str],
    *,
    replayed: RunRecord | None = None,
    lint_since: str = "",
) -> None:
    helping = helpers(plan, ids)
    wanted = [each for each in plan.targets if each.id in ids or each in helping]
    # Compilers queue for the cores among themselves. The spare targets fill the gaps while
    # others wait for a container, the network or a file that a sibling is compiling.
    jobs = session.machine.jobs
    queue = _Queue(2 * jobs if jobs > 1 else 1)
    tasks: dict[str, Task] = {}
    for planned in _in_order_of_start(plan, wanted):
        task = replace(
            _task(session, plan, planned, list(tasks.values())),
            lint_since=lint_since,
            run=tasks,
            is_helper=planned in helping,
            leave_queue=partial(queue.leave, planned.id),
        )
        tasks[task.id] = _as_recorded(task, replayed) if replayed else task
    entries = {each.id: new_entry(each.id, tasks[each.id].config) for each in wanted}
    record = recorder.record
    record.targets = [*(e for e in record.targets if e.id not in entries), *entries.values()]
    results: dict[str, Made] = {}

    def run(task: Task) -> None:
        try:
            with recorder.target(entries[task.id]) as log, open_bench(task, log, record) as bench:
                for made in _through_steps(bench):
                    results[task.id] = made
        finally:
            _give_up(task)
            task.leave_queue()

    pool, started = ThreadPoolExecutor(len(tasks) or 1), []
    try:
        for task in tasks.values():
            queue.enter(task.id)
            started.append(pool.submit(run, task))
        for each in started:
            each.result()
    finally:
        for task in list(tasks.values())[len(started) :]:
            _give_up(task)
        pool.shutdown()
        deliver([(tasks[id], results[id]) for id in entries if id in results], entries, recorder)


class _Queue:
    """Bounds how many tasks are under way."""

    def __init__(self, size: int) -> None:
        self._places, self._holders = threading.Semaphore(size), set[str]()

    def enter(self, task_id: str) -> None:
        self._places.acquire()
        self._holders.add(task_id)

    def leave(self, task_id: str) -> None:
        if task_id in self._holders:
            self._holders.remove(task_id)
            self._places.release()


def _give_up(task: Task) -> None:
    if not task.offered.done():
        task.offered.set_result(Made())


def _through_steps(bench: Bench) -> Iterator[Made]:
    """Yields after each step, so that what was made before a failure can be kept."""
    task = bench.task
    made = Made(siblings=lending.none_yet(task))
    for step in STEPS[task.kind]:
        if task.is_helper and task.offered.done():
            bench.log.entry.reason = "built here for its siblings, and shipped by another job"
            return
        if not step.when(bench, made):
            continue
        with ExitStack() as stack:
            if step.fills_a_core:
                stack.enter_context(task.session.machine.cores)
            process.pause(0)
            if step.recorded:
                stack.enter_context(bench.log.step(step.name))
            made = step.run(bench.among(made.siblings), made)
        yield made


def _in_order_of_start(plan: Plan, wanted: Sequence[Planned]) -> list[Planned]:
    """Until it has offered its file, a task only ever waits for an earlier one."""
    stages = {each.folder: each.stage for each in plan.packages}
    machines = [replace(each.target, package="") for each in wanted]

    def turn(each: Planned) -> tuple[int, ...]:
        # Siblings for one machine start together, so that few workspaces stand waiting.
        machine = 0 if each.target.is_pure else machines.index(replace(each.target, package=""))
        is_wheel = each.kind is not TaskKind.SDIST
        is_lint = each.kind is TaskKind.LINT
        return is_lint, stages.get(each.package, 0), is_wheel, machine if stages else 0

    return sorted(wanted, key=turn)


def _task(session: Session, plan: Plan, planned: Planned, earlier: Sequence[Task]) -> Task:
    config = next(each for each in session.configs if each.target == planned.target)
    folder = "" if planned.kind is TaskKind.LINT else planned.package
    task = Task(
        session.of_package(folder), plan.of_package(folder), config, planned.id, planned.kind
    )
    own = [each for each in earlier if each.config.package == folder and not each.is_helper]
    return _among(task, own) if task.kind is TaskKind.WHEEL else task


def _among(task: Task, earlier: Sequence[Task]) -> Task:
    def platform(each: Task) -> tuple[str, ...]:
        return *each.config.target.without_python, each.config.settings.manylinux

    # Other artifacts depend on the platform alone, so its first Python supplies them.
    first = next(p for p in task.plan.own_targets if p.target.without_python == platform(task)[:-1])
    return replace(
        task,
        older=[e for e in earlier if e.kind is TaskKind.WHEEL and platform(e) == platform(task)],
        collects_artifacts=first.id == task.id,
        from_sdist=builds_from_sdist(task.config.settings),
        sdist_task=next((each for each in earlier if each.kind is TaskKind.SDIST), None),
    )


def _as_recorded(task: Task, replayed: RunRecord) -> Task:
    before = next(each for each in replayed.targets if each.id == task.id)
    keys = before.toolchain.items()
    locks = {name: replayed.locks[key] for name, key in keys if key in replayed.locks}
    return replace(
        task,
        pins=Pins(locks, before.requirements),
        lint_files=before.linted,
        # A run from before this setting built its wheels from the checkout.
        from_sdist=task.from_sdist and "WY_FROM_SDIST" in before.settings,
    )
