"""Builds again from a run record, and says whether the same thing happened."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import structs

from wheelyard.config.layers import Layers
from wheelyard.config.request import Request
from wheelyard.config.settings import BUILD_NAMES, MACHINE_OWN, Config, NetworkSettings
from wheelyard.errors import InfraError, UsageError, suggest
from wheelyard.jobs.packages.serving import helpers
from wheelyard.jobs.recording import adopt, recording
from wheelyard.jobs.scheduler import run_plan
from wheelyard.jobs.session import job_named, ready_to_run, session_for
from wheelyard.record.output import KIT, RECORD
from wheelyard.record.plan import Plan, Planned
from wheelyard.record.recorder import Recorder
from wheelyard.record.run import RunRecord, TargetRecord, TaskKind
from wheelyard.release.stores import open_store
from wheelyard.report.causes import cause_of
from wheelyard.reproduce.recorded_source import recorded_source
from wheelyard.source.location import locate
from wheelyard.system import documents, terminal
from wheelyard.system.masking import MASK
from wheelyard.system.units import some_of

_NOT_REPLAYED = (*MACHINE_OWN, "WY_STAGING_URI", "WY_FINAL_URI", "WY_LATEST_URI")
_TIMEOUT_SECONDS = 60


def fetch_record(where: str) -> RunRecord:
    data: bytes | None
    if where.startswith(("http://", "https://")):
        data = _download(where)
    elif "://" in where:
        folder, _, name = where.rpartition("/")
        if (data := open_store(folder, NetworkSettings(_TIMEOUT_SECONDS, 1)).read(name)[0]) is None:
            raise UsageError(f"{where} does not exist", "Check the address.")
    else:
        return documents.load(
            Path(where, RECORD) if Path(where).is_dir() else Path(where), RunRecord
        )
    return documents.decode(data, RunRecord, where)


def _download(url: str) -> bytes:
    import requests

    from wheelyard.system import http

    data = bytearray()
    try:
        with http.session(_TIMEOUT_SECONDS) as client, client.get(url, stream=True) as response:
            if 400 <= response.status_code < 500:
                raise UsageError(
                    f"{url} answered {response.status_code}", "Download it, and give the file."
                )
            response.raise_for_status()
            for chunk in response.iter_content(2**16):
                data += chunk
                if len(data) > documents.MAX_BYTES:
                    raise UsageError(
                        f"{url} is over the limit of {documents.MAX_BYTES >> 20} MiB",
                        "Check the address.",
                    )
    except requests.RequestException as error:
        raise InfraError(f"cannot fetch {url}: {error}") from None
    return bytes(data)


def replay(request: Request, record: RunRecord, ids: Sequence[str]) -> tuple[Recorder, list[str]]:
    entries = _chosen(record, ids)
    request = replace(request, debugging=True)
    with recorded_source(record, request.source) as source, locate(source) as location:
        plan, chosen = _plan(record), [entry.id for entry in entries]
        needed = {*chosen, *(each.id for each in helpers(plan, chosen))}
        configs = [
            _config(request, record, e, location.root) for e in record.targets if e.id in needed
        ]
        job = replace(job_named(location, None), name=record.job, steps=tuple(record.steps))
        with session_for(request, location, job, configs) as opened:
            origin = structs.replace(
                opened.snapshot.origin, epoch=record.source.epoch, path=record.source.path
            )
            session = replace(opened, snapshot=replace(opened.snapshot, origin=origin))
            with recording(session) as recorder:
                adopt(plan, recorder)
                run_plan(session, plan, recorder, chosen, replayed=record)
    again = {entry.id: entry for entry in recorder.record.targets}
    return recorder, [line for entry in entries for line in _compare(entry, again[entry.id])]


def _chosen(record: RunRecord, ids: Sequence[str]) -> list[TargetRecord]:
    ran = {entry.id: entry for entry in record.targets if entry.settings}
    for name in ids:
        if name not in ran:
            raise UsageError(f"the record has no target {name!r}", suggest(name, ran))
    wanted = (
        set(ids) or {name for name, entry in ran.items() if entry.status != "passed"} or set(ran)
    )
    if not wanted:
        raise UsageError(
            "the run ended before any target began, so there is nothing to replay", record.error
        )
    if elsewhere := sorted(name for name in wanted if ran[name].built_by):
        raise UsageError(
            f"cibuildwheel built {some_of(elsewhere)}, so wheelyard cannot replay that",
            f"On such a machine, run the plan's `python {KIT} --target {elsewhere[0]}`.",
        )
    wanted |= {ran[name].shares_wheel_of for name in wanted}
    return [entry for name, entry in ran.items() if name in wanted]


def _plan(record: RunRecord) -> Plan:
    return Plan(
        format=documents.FORMAT,
        job=record.job,
        project=record.project,
        version=record.version if record.source_version else "",
        source_version=record.source_version,
        date=record.date,
        source=record.source,
        steps=tuple(record.steps),
        targets=tuple(Planned.of(e.id, e.target) for e in record.targets if e.settings),
        slices=(),
        packages=record.packages,
    )


def _config(request: Request, record: RunRecord, entry: TargetRecord, root: Path) -> Config:
    def here(text: str) -> str:
        return text.replace(f"{record.source.path}/", f"{root}/")

    values = {
        name: structs.replace(each, value=here(each.value), origin=f"the record ({each.origin})")
        for name, each in entry.settings.items()
        if name not in _NOT_REPLAYED
    }
    layers = Layers(
        root, request.output, request.envs, request.overrides, recorded=values, needs=BUILD_NAMES
    )
    config = layers.resolve(entry.target)
    if secret := [name for name, value in entry.exports.items() if MASK in value]:
        terminal.warn(
            f"the record does not hold {', '.join(secret)}; pass what is needed with WY_PASS_ENV"
        )
    exports = {
        name: here(value) for name, value in entry.exports.items() if name not in (*secret, "PATH")
    }
    return ready_to_run(replace(config, exports={**exports, **config.exports}), debugging=True)


def _compare(before: TargetRecord, after: TargetRecord) -> Iterator[str]:
    name, then, now = before.id, before.failed_step, after.failed_step
    if before.image_id and after.image_id and before.image_id != after.image_id:
        yield (
            f"{name}: the image here is {after.image_id[:19]}, "
            f"and the run's was {before.image_id[:19]}"
        )
    if before.toolchain.keys() != after.toolchain.keys() and before.toolchain and after.toolchain:
        yield (
            f"{name}: the toolchain is not the run's, "
            f"which used the compilers of {before.image or 'the host runner'}"
        )
    if then and now:
        same = (
            then.name == now.name
            and cause_of("", "", then.message).key == cause_of("", "", now.message).key
        )
        yield (
            f"{name}: the failure recurred, in {now.name}"
            if same
            else (
                f"{name}: it failed differently, in {now.name}; "
                f"the run had failed in {then.name}: {then.message}"
            )
        )
    elif now:
        yield f"{name}: it failed in {now.name}, which it did not in the run"
    elif then:
        yield f"{name}: the failure in {then.name} did not recur"
    elif before.artifacts and after.artifacts:
        yield from _compare_files(before, after)
    elif before.kind is TaskKind.LINT:
        yield f"{name}: {after.status} again"
    else:
        yield f"{name}: {after.status}"


def _compare_files(before: TargetRecord, after: TargetRecord) -> Iterator[str]:
    old, new = before.artifacts[0], after.artifacts[0]
    if old.sha256 == new.sha256:
        yield f"{before.id}: the hash matches: {new.name} has SHA-256 {new.sha256}"
        return
    names = before.members.keys() | after.members.keys()
    differing = sorted(
        name for name in names if before.members.get(name) != after.members.get(name)
    )
    detail = (
        f"these members differ: {some_of(differing, 20)}"
        if differing
        else "no recorded member differs"
    )
    yield f"{before.id}: the hash differs ({old.sha256[:12]}, now {new.sha256[:12]}); {detail}"
