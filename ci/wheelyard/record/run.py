"""run.json: what a run did. Summaries, staging and replay all work from it."""

from typing import Literal

from msgspec import Struct, field

from wheelyard.record.lock import Lock
from wheelyard.record.origin import Origin

Status = Literal["pending", "running", "passed", "failed", "broken", "skipped", "interrupted"]
"""`failed` is the project's fault, and `broken` the infrastructure's."""
Severity = Literal["error", "warning", "waived"]


class Value(Struct, frozen=True):
    value: str
    origin: str


class CiContext(Struct, frozen=True):
    system: Literal["", "github", "gitlab"] = ""
    project_url: str = ""
    run_url: str = ""
    branch: str = ""
    base_branch: str = ""
    pull_request: int | None = None
    pull_request_url: str = ""


class Finding(Struct, frozen=True):
    rule: str
    severity: Severity
    file: str
    member: str
    message: str
    fix: str


class Artifact(Struct, frozen=True):
    """A file that passed the gate, with what promotion must know without opening it."""

    name: str
    kind: Literal["wheel", "sdist", "other"]
    size: int
    sha256: str
    project: str
    version: str
    path: str = ""
    """Relative to the output folder."""
    size_limit: int | None = None
    requires_python: str = ""
    requires_dist: tuple[str, ...] = ()
    extras: tuple[str, ...] = ()
    pypi_faults: tuple[str, ...] = ()


class Step(Struct, frozen=True):
    name: str
    status: Status
    started: float
    """Seconds since the run began."""
    seconds: float
    message: str = ""


class TargetRecord(Struct):
    id: str
    python: str
    arch: str
    variant: str = ""
    status: Status = "pending"
    reason: str = ""
    log: str = ""
    settings: dict[str, Value] = {}
    exports: dict[str, str] = {}
    toolchain: dict[str, str] = {}
    """Component names, each with its key in the run's `locks`."""
    image: str = ""
    image_id: str = ""
    requirements: dict[str, list[str]] = {}
    """Exact versions, by purpose: build, repair, check, test."""
    steps: list[Step] = []
    findings: list[Finding] = []
    artifacts: list[Artifact] = []
    members: dict[str, str] = {}
    """The start of each wheel member's hash, so that a replay can say which ones differ."""
    linted: list[str] = []
    shares_wheel_of: str = ""
    cache_hits: int = 0
    cache_misses: int = 0

    @property
    def failed_step(self) -> Step | None:
        return next((step for step in self.steps if step.status in ("failed", "broken")), None)


class RunRecord(Struct):
    format: int
    wheelyard: str
    job: str
    started: str
    date: str
    source: Origin
    project: str = ""
    version: str = ""
    source_version: str = ""
    status: Status = "running"
    seconds: float = 0.0
    steps: list[str] = []
    diff: str | None = ""
    """Uncommitted changes as a git patch in base64. None if they could not be kept."""
    ci: CiContext = field(default_factory=CiContext)
    locks: dict[str, Lock] = {}
    targets: list[TargetRecord] = []
    release: list[str] = []
    """What is where, after publishing."""
    error: str = ""
