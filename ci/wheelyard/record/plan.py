"""plan.json: a job's date, version and targets, fixed once for all the machines that share it."""

from msgspec import Struct, structs

from wheelyard.record.origin import Origin
from wheelyard.record.package import Package
from wheelyard.record.run import TaskKind, Value, kind_of
from wheelyard.targets.target import DEFAULT_PLATFORM, Target


class HandOff(Struct, frozen=True):
    """What is known of a target that cibuildwheel builds."""

    identifier: str
    system: str
    """Of the machine that it needs: linux, macos or windows."""
    cpu: str
    emulates: bool
    """Whether that machine's containers need QEMU."""
    reason: str
    settings: dict[str, Value] = {}
    """All but the defaults, so that the gate runs none of the project's envs."""


class CiNeeds(Struct, frozen=True):
    """What a target's CI job must run on, where the forge's own choice will not do."""

    labels: tuple[str, ...] = ()
    image: str = ""
    services: tuple[str, ...] = ()


class Planned(Struct, frozen=True):
    """One task. For the sdist and lint, the target only says whose tools and settings serve."""

    id: str
    python: str
    arch: str
    variant: str = ""
    platform: str = DEFAULT_PLATFORM
    raw: str = ""
    handoff: HandOff | None = None
    package: str = ""
    needs: CiNeeds | None = None

    @staticmethod
    def of(task_id: str, target: Target) -> "Planned":
        return Planned(
            task_id,
            target.python,
            target.arch,
            target.variant,
            target.platform,
            raw=target.raw,
            package=target.package,
        )

    @property
    def kind(self) -> TaskKind:
        return kind_of(self.id)

    @property
    def target(self) -> Target:
        return Target(
            self.python, self.arch, self.variant, self.platform, raw=self.raw, package=self.package
        )


class Plan(Struct, frozen=True):
    format: int
    job: str
    project: str
    """Empty, like the versions, if nothing needs to know it before the build."""
    version: str
    source_version: str
    date: str
    source: Origin
    steps: tuple[str, ...]
    targets: tuple[Planned, ...]
    """The wheels' targets, and then `sdist` and `lint` if the job has them."""
    slices: tuple[tuple[str, ...], ...]
    """The ids that each CI job builds."""
    passed_over: dict[str, str] = {}
    expect: tuple[str, ...] = ()
    envs: tuple[str, ...] = ()
    settings: dict[str, Value] = {}
    packages: tuple[Package, ...] = ()
    """Of a set, in the order of their needs. `project` and the versions are then its lead's."""
    source_project: str = ""
    """Its name in the source, which a nightly's may differ from."""

    def of_package(self, folder: str) -> "Plan":
        """With that package's name and versions. A project that stands alone has no folder."""
        if not (own := next((each for each in self.packages if each.folder == folder), None)):
            return self
        return structs.replace(
            self,
            project=own.project,
            source_project=own.name,
            version=own.version,
            source_version=own.source_version,
        )

    @property
    def own_targets(self) -> list[Planned]:
        """Those that wheelyard builds."""
        return [each for each in self.targets if not each.handoff]

    @property
    def shipped(self) -> list[str]:
        return [each.id for each in self.targets if each.kind is not TaskKind.LINT]
