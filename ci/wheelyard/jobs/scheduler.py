"""Runs a plan's tasks side by side, each through its steps."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

from wheelyard.jobs.delivery import deliver
from wheelyard.jobs.recording import new_entry
from wheelyard.jobs.sdists import builds_from_sdist
from wheelyard.jobs.session import Session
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
    wanted = [each for each in plan.targets if each.id in ids]
    tasks = _tasks(session, plan, wanted, replayed, lint_since)
    by_id = {task.id: task for task in tasks}
    entries = {each.id: new_entry(each.id, by_id[each.id].config) for each in wanted}
    record = recorder.record
    record.targets = [*(e for e in record.targets if e.id not in entries), *entries.values()]
    results: dict[str, Made] = {}

    def run(task: Task) -> None:
        try:
            with recorder.target(entries[task.id]) as log, open_bench(task, log, record) as bench:
                for made in _through_steps(bench):
                    results[task.id] = made
        finally:
            if not task.offered.done():
                task.offered.set_result(Made())

    # Compilers queue for the cores among themselves. The spare targets fill the gaps while
    # others wait for a container, the network or a file that a sibling is compiling.
    jobs = session.machine.jobs
    pool = ThreadPoolExecutor(2 * jobs if jobs > 1 else 1)
    try:
        list(pool.map(run, tasks))
    finally:
        pool.shutdown(cancel_futures=True)
        deliver([(by_id[id], results[id]) for id in entries if id in results], entries, recorder)


def _through_steps(bench: Bench) -> Iterator[Made]:
    """Yields after each step, so that what was made before a failure can be kept."""
    made = Made()
    for step in STEPS[bench.task.kind]:
        if not step.when(bench, made):
            continue
        with ExitStack() as stack:
            if step.fills_a_core:
                stack.enter_context(bench.task.session.machine.cores)
            process.pause(0)
            if step.recorded:
                stack.enter_context(bench.log.step(step.name))
            made = step.run(bench, made)
        yield made


def _tasks(
    session: Session,
    plan: Plan,
    wanted: Sequence[Planned],
    replayed: RunRecord | None,
    lint_since: str,
) -> list[Task]:
    """In the order to start them: a task only ever waits for an earlier one."""
    configs = {config.target: config for config in session.configs}
    tasks: list[Task] = []
    for planned in sorted(wanted, key=lambda each: each.kind is not TaskKind.SDIST):
        config = configs[planned.target]
        task = Task(session, plan, config, planned.id, planned.kind, lint_since=lint_since)
        if task.kind is TaskKind.WHEEL:
            task = _among(task, tasks)
        tasks.append(_as_recorded(task, replayed) if replayed else task)
    return tasks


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
