"""The typed form of the settings that envs/defaults declares and explains."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, TypeVar

from wheelyard.config import values as v
from wheelyard.errors import UsageError
from wheelyard.record.run import Source, Value
from wheelyard.system.masking import MASK, is_secret_name, mask
from wheelyard.system.units import parse_duration, parse_size
from wheelyard.targets.interpreters import buildable_python
from wheelyard.targets.target import EVERY_ARCH, PLATFORMS, Target

Parsed = TypeVar("Parsed")


def _as(parse: Callable[[str], Parsed], *, shared: bool = False) -> Parsed:
    """`shared` marks a setting that must agree across a run's targets."""
    declared: Parsed = field(metadata={"parse": parse, "shared": shared})
    return declared


def _folder(text: str) -> Path:
    return Path(v.matching(r".+", "a folder")(text)).expanduser()


def _count_or_all(text: str) -> int | None:
    v.matching(r"all|[1-9]\d{0,3}", "all, or a whole number from 1")(text)
    return None if text == "all" else int(text)


def _release(text: str) -> str:
    v.matching(r"auto|[\w.-]+==[^=]+", "auto, or words such as demo==1.3.0")(text)
    v.version(text.partition("==")[2])
    return text


@dataclass(frozen=True)
class TargetSettings:
    python: str = _as(buildable_python)
    platform: str = _as(v.one_of(*PLATFORMS))
    arch: str = _as(v.one_of(*EVERY_ARCH))
    system_libraries: bool = _as(v.flag)
    manylinux: str = _as(v.one_of("2_17", "2_28", "2_34"))
    target_python: str = _as(v.python_archive)

    @property
    def runs_wheels(self) -> bool:
        return self.target_python != "none"


@dataclass(frozen=True)
class RunnerSettings:
    runner: str = _as(v.one_of("host", "docker", "podman"))
    image: str = _as(v.matching(r"(\w\S*)?", "an image's name"))
    image_repository: str = _as(v.matching(r"([\w.-]+:\d+/)?[\w./-]+", "a name without a tag"))
    base_image: str = _as(v.matching(r"\w\S*", "an image's name"))
    container_args: tuple[str, ...] = _as(v.words)
    main_branch: str = _as(v.matching(r"[^\s-]\S*", "a branch's name"))


@dataclass(frozen=True)
class ToolchainSettings(TargetSettings):
    conda_channel: str = _as(v.matching(r".+", "a channel's name or URL"))
    debian_mirrors: tuple[str, ...] = _as(v.each(v.matching(r"(https?|file)://\S+", "URLs")))
    native_packages: tuple[str, ...] = _as(v.words)
    build_tools: tuple[str, ...] = _as(v.words)
    languages: tuple[str, ...] = _as(v.each(v.one_of("auto", *v.LANGUAGES)))
    rust_version: str = _as(v.matching(f"auto|{v.RUST_CHANNEL}", "auto, or one such as 1.90"))
    cuda_version: str = _as(v.matching(r"auto|(1[2-9]|[2-9]\d)\.\d+", "auto, or 12.0 or later"))
    compiler: str = _as(v.one_of("auto", "gcc", "clang"))
    external: bool = _as(v.flag)
    cache_dir: Path = _as(_folder)
    cache_size: int | None = _as(v.limit)
    host_programs: tuple[str, ...] = _as(v.words)
    cxx_runtime: str = _as(v.one_of("auto", "system", "bundled"))
    work_dir: str = _as(v.matching(r"[\w./@+-]*", "a path with no spaces or special characters"))
    jobs: int | None = _as(v.job_count)
    job_memory: int = _as(parse_size)


@dataclass(frozen=True)
class CompilerCacheSettings:
    compiler_cache_dir: Path = _as(_folder)
    compiler_cache_size: int = _as(parse_size)
    shared_cache_url: str = _as(v.matching(r"((redis|http)://[^\s|]+)?", "redis://… or http://…"))
    shared_cache_mode: str = _as(v.one_of("off", "read", "push"))


@dataclass(frozen=True)
class BuildSettings:
    builder: str = _as(v.one_of("auto", "wheelyard", "cibuildwheel"))
    cibuildwheel_version: str = _as(v.matching(r"([3-9]\.\d+\.\d+)?", "3.0.0 or a later one"))
    cibuildwheel_config: str = _as(str)
    before_build: str = _as(str)
    build_environment: str = _as(str)
    build_command: str = _as(str)
    build_requires: tuple[str, ...] = _as(v.words)
    config_settings: tuple[str, ...] = _as(v.each(v.matching(r"[^=]+=.*", "key=value words")))
    build_constraints: str = _as(str)
    pass_env: tuple[str, ...] = _as(v.each(v.matching(r"[\w*?]+", "names of variables")))
    cross_python: str = _as(v.one_of("auto", "native", "emulated"))
    abi3: bool | None = _as(v.flag_or_auto)
    left_out: tuple[str, ...] = _as(v.words)
    artifacts: tuple[str, ...] = _as(v.each(v.project_path))
    debug_symbols: bool = _as(v.flag)
    sdist: bool = _as(v.flag)
    from_sdist: bool | None = _as(v.flag_or_auto)
    build_timeout: float = _as(parse_duration)


@dataclass(frozen=True)
class CiSettings:
    runs_on: tuple[str, ...] = _as(v.words)
    ci_image: str = _as(v.matching(r"([\w$]\S*)?", "an image's name"))
    ci_services: tuple[str, ...] = _as(v.words)
    targets_per_job: int | None = _as(_count_or_all)


@dataclass(frozen=True)
class VersionSettings:
    version: str = _as(v.version, shared=True)
    nightly: bool = _as(v.flag, shared=True)
    release: bool = _as(v.flag, shared=True)
    date: str = _as(v.date, shared=True)
    nightly_name: str = _as(v.name_pattern, shared=True)
    nightly_bump: str = _as(v.one_of("auto", "none", "patch", "minor"), shared=True)
    released: tuple[str, ...] = _as(v.each(_release))
    version_files: tuple[str, ...] = _as(v.each(v.project_path))
    local_version: str = _as(v.matching(r"([a-z0-9]+(\.[a-z0-9]+)*)?", "a label such as cu124"))
    build_number: str = _as(v.build_number, shared=True)


@dataclass(frozen=True)
class GateSettings:
    max_wheel_size: int | None = _as(v.limit)
    max_unpacked_size: int | None = _as(v.limit)
    exclude_libraries: tuple[str, ...] = _as(v.words)
    waive: tuple[str, ...] = _as(v.words)
    pypi_rules: bool | None = _as(v.flag_or_auto)
    check_extras: tuple[str, ...] = _as(v.each(v.project_name))
    check_requires: tuple[str, ...] = _as(v.words)
    check_after: tuple[str, ...] = _as(v.words)
    check_imports: tuple[str, ...] = _as(v.words)
    check_bats: tuple[str, ...] = _as(v.each(v.project_path))
    check_timeout: float = _as(parse_duration)


@dataclass(frozen=True)
class TestSettings:
    test_command: str = _as(str)
    test_requires: tuple[str, ...] = _as(v.words)
    test_extras: tuple[str, ...] = _as(v.each(v.project_name))
    test_groups: tuple[str, ...] = _as(v.each(v.project_name))
    test_timeout: float = _as(parse_duration)


@dataclass(frozen=True)
class NetworkSettings:
    network_timeout: float = _as(parse_duration)
    retry_pause: float = _as(parse_duration)


@dataclass(frozen=True)
class ReleaseSettings(NetworkSettings):
    staging_uri: str = _as(v.required_store_uri, shared=True)
    final_uri: str = _as(v.required_store_uri, shared=True)
    latest_uri: str = _as(v.store_uri, shared=True)
    public_url: str = _as(v.web_url, shared=True)
    pypi_enable: bool = _as(v.flag, shared=True)
    pypi_upload_url: str = _as(v.upload_url, shared=True)
    pypi_index_url: str = _as(v.web_url, shared=True)
    pypi_quota: int | None = _as(v.limit)
    extra_indexes: tuple[str, ...] = _as(v.each(v.named_index), shared=True)
    acknowledge: tuple[str, ...] = _as(v.each(v.acknowledgement), shared=True)
    new_on_index: tuple[str, ...] = _as(v.each(v.project_name))
    attestations: bool | None = _as(v.flag_or_auto, shared=True)
    release_assets: tuple[str, ...] = _as(v.each(v.forge_release), shared=True)
    no_upload: bool = _as(v.flag, shared=True)

    @property
    def has_index(self) -> bool:
        return self.pypi_enable or bool(self.extra_indexes)


@dataclass(frozen=True)
class Settings(
    ReleaseSettings,
    TestSettings,
    GateSettings,
    VersionSettings,
    CiSettings,
    BuildSettings,
    CompilerCacheSettings,
    ToolchainSettings,
    RunnerSettings,
):
    """All of them. A layer that reads few asks for just their group."""


_FIELDS = {f"WY_{each.name.upper()}": each for each in fields(Settings)}
_STORES = ("staging_uri", "final_uri", "latest_uri")
NAMES = tuple(_FIELDS)
SHARED = tuple(name for name, each in _FIELDS.items() if each.metadata["shared"])
LISTS = tuple(name for name, each in _FIELDS.items() if each.type == tuple[str, ...])

MACHINE_OWN = (
    *("WY_CACHE_DIR", "WY_COMPILER_CACHE_DIR", "WY_COMPILER_CACHE_SIZE", "WY_WORK_DIR", "WY_JOBS"),
    *("WY_JOB_MEMORY", "WY_CONDA_CHANNEL", "WY_SHARED_CACHE_URL", "WY_SHARED_CACHE_MODE"),
    *("WY_CACHE_SIZE", "WY_DEBIAN_MIRRORS"),
)
"""Facts about one machine, which a plan or a record does not carry to another."""

_PUBLIC_PLACES = (
    *("WY_FINAL_URI", "WY_LATEST_URI", "WY_PUBLIC_URL", "WY_RELEASE_ASSETS"),
    *("WY_PYPI_UPLOAD_URL", "WY_PYPI_INDEX_URL", "WY_EXTRA_INDEXES"),
)
RELEASE_NAMES = (
    *(f"WY_{each.name.upper()}" for each in (*fields(ReleaseSettings), *fields(VersionSettings))),
    "WY_MAX_WHEEL_SIZE",
)
"""What promotion acts on."""
STAGING_NAMES = tuple(name for name in RELEASE_NAMES if name not in _PUBLIC_PLACES)
"""What staging a run's files acts on."""
BUILD_NAMES = tuple(name for name, each in _FIELDS.items() if each not in fields(ReleaseSettings))
"""What building, checking and testing act on."""

HANDED_OUT = (
    *("WY_PROJECT_DIR", "WY_OUTPUT_DIR", "WY_HOST_PYTHON", "WY_HOST_ARCH", "WY_TODAY"),
    *(
        "WY_TARGET",
        "WY_PACKAGE",
        "WY_PREFIX",
        "WY_WHEEL_DIR",
        "WY_WHEEL",
        "WY_JUNIT_DIR",
        "WY_EMULATOR",
    ),
    *("WY_PYTHON_INCLUDE", "WY_EXT_SUFFIX", "WY_WHEEL_VERSION", "WY_MESON_CROSS_FILE"),
    *("WY_BUILD_TOOLS_PREFIX", "WY_NATIVE_PREFIX"),
)
"""Names that wheelyard gives to envs and commands. They are not settings."""


@dataclass(frozen=True)
class Config:
    """Everything that the layers decided for one target."""

    settings: Settings
    values: Mapping[str, Value]
    exports: Mapping[str, str]
    """Other variables that the envs export, for builds and tests."""
    variant: str = ""
    root: Path = Path()
    """The project's folder, which the layers were read from."""
    raw: str = ""
    package: str = ""

    @property
    def target(self) -> Target:
        settings = self.settings
        return Target(
            settings.python,
            settings.arch,
            self.variant,
            settings.platform,
            raw=self.raw,
            package=self.package,
        )

    @property
    def masked_exports(self) -> dict[str, str]:
        return {name: MASK if is_secret_name(name) else mask(v) for name, v in self.exports.items()}

    @property
    def masked_values(self) -> dict[str, Value]:
        """With folders made absolute, so that they mean the same wherever they are read."""
        texts = {name: each.value for name, each in self.values.items()}
        texts |= {f"WY_{name.upper()}": getattr(self.settings, name) for name in _STORES}
        return {
            name: Value(text, self.values[name].origin).masked() for name, text in texts.items()
        }


def parse_setting(name: str, given: Value) -> Any:
    # A raw identifier has a Python, a platform and a CPU that no user could ask for by name.
    if given.source is Source.TARGET and name in ("WY_PYTHON", "WY_PLATFORM", "WY_ARCH"):
        return given.value
    try:
        return _FIELDS[name].metadata["parse"](given.value)
    except ValueError as expected:
        raise UsageError(
            f"{given.origin}: {name} cannot be {given.value!r}", f"Expected {expected}."
        ) from None


def parse_settings(values: Mapping[str, Value], root: Path, output: Path) -> Settings:
    """Relative folders start from `root`, or from here if the command line gave them."""

    def absolute(name: str) -> Path:
        given = values[f"WY_{name.upper()}"]
        base = Path.cwd() if given.source in (Source.ENVIRONMENT, Source.OPTION) else root
        path = base / Path(given.value).expanduser()
        # A build can plant a link in the output folder. Unresolved, the store sees and refuses it.
        if name in _STORES and path.is_relative_to(output) and ".." not in path.parts:
            return path
        return path.resolve()

    parsed = {each.name: parse_setting(name, values[name]) for name, each in _FIELDS.items()}
    for name in ("cache_dir", "compiler_cache_dir"):
        parsed[name] = absolute(name)
    for name in (*_STORES, "work_dir"):
        if parsed[name] and "://" not in parsed[name]:
            parsed[name] = str(absolute(name))
    if parsed["target_python"] not in ("auto", "none") and "://" not in parsed["target_python"]:
        parsed["target_python"] = str(absolute("target_python"))
    if parsed["nightly"] and parsed["release"]:
        raise UsageError(
            f"{values['WY_NIGHTLY'].origin} asks for a nightly, and "
            f"{values['WY_RELEASE'].origin} for a release",
            "Use one of the two.",
        )
    return Settings(**parsed)
