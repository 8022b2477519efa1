"""run.json: what a run did. Summaries, staging and replay all work from it."""

from enum import Enum, StrEnum, auto
from typing import Literal

from msgspec import Struct, field

from wheelyard.record.comparison import Comparison
from wheelyard.record.lock import Lock
from wheelyard.record.origin import Origin
from wheelyard.record.package import Package
from wheelyard.record.remedy import Remedy
from wheelyard.system.masking import MASK, mask
from wheelyard.targets.target import DEFAULT_PLATFORM, Target

Status = Literal["pending", "running", "passed", "failed", "broken", "skipped", "interrupted"]
"""`failed` is the project's fault, and `broken` the infrastructure's."""
Severity = Literal["error", "warning", "waived"]


class Source(StrEnum):
    """What gave a setting its value. Each member is also how files and messages name it."""

    DEFAULTS = "(built-in) envs/defaults"
    ENV_FILE = "an env"
    ENVIRONMENT = "the environment"
    OPTION = "--set"
    TARGET = "the target"
    PLAN = "the plan"


_SOURCES = {each.value: each for each in Source}


class Value(Struct, frozen=True, omit_defaults=True):
    value: str
    origin: str
    """A Source, or a file and its line. Only for people: decide on `source`."""
    withheld: bool | None = None
    """Whether masking changed it. Only stored where the text holds a mask, and not by 0.1.0."""

    @property
    def source(self) -> Source:
        return _SOURCES.get(self.origin.partition(":")[0], Source.ENV_FILE)

    @property
    def is_withheld(self) -> bool:
        return MASK in self.value if self.withheld is None else self.withheld

    def masked(self) -> "Value":
        shown = mask(self.value)
        return Value(shown, self.origin, shown != self.value if MASK in shown else None)


class TaskKind(Enum):
    WHEEL = auto()
    SDIST = auto()
    LINT = auto()


SDIST, LINT = "sdist", "lint"
"""The ids of the tasks that are not a target's wheel. In a set, each package has `LABEL.sdist`."""


def kind_of(task_id: str) -> TaskKind:
    kinds = {SDIST: TaskKind.SDIST, LINT: TaskKind.LINT}
    return kinds.get(task_id.rpartition(".")[2], TaskKind.WHEEL)


class CiContext(Struct, frozen=True):
    system: str = ""
    project_url: str = ""
    run_url: str = ""
    branch: str = ""
    base_branch: str = ""
    pull_request: int | None = None
    pull_request_url: str = ""
    commit_url_prefix: str = ""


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
    modules: tuple[str, ...] | None = None
    """A wheel's extension modules. 0.1.0 did not note them."""
    not_run: bool = False
    """It was only read: no interpreter has installed or imported it."""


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
    platform: str = DEFAULT_PLATFORM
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
    remedies: list[Remedy] = []
    """For the extension modules that the build left out."""
    artifacts: list[Artifact] = []
    members: dict[str, str] = {}
    """The start of each wheel member's hash, so that a replay can say which ones differ."""
    linted: list[str] = []
    shares_wheel_of: str = ""
    cache_hits: int = 0
    cache_misses: int = 0
    built_by: str = ""
    """Such as `cibuildwheel 4.4.0`. Empty for wheelyard."""
    package: str = ""

    @property
    def kind(self) -> TaskKind:
        return kind_of(self.id)

    @property
    def target(self) -> Target:
        return Target(self.python, self.arch, self.variant, self.platform, package=self.package)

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
    packages: tuple[Package, ...] = ()
    comparisons: list[Comparison] = []
    """With the last release, for a pull request or a rehearsal."""
