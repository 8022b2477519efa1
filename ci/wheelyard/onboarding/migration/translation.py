"""One wheel's options, as the lines of an env."""

import os
import re
import shlex
from collections.abc import Iterable, Iterator
from functools import cache

from cibuildwheel.environment import EnvironmentAssignment, EnvironmentAssignmentBash
from cibuildwheel.options import BuildOptions, OptionsReader
from cibuildwheel.util.packaging import DependencyConstraints

from wheelyard.onboarding.migration import older_releases, system_packages
from wheelyard.onboarding.migration.scripts import SYSTEM_FOLDER, Places
from wheelyard.onboarding.migration.selection import Wheel, has_settings
from wheelyard.onboarding.notes import Note, Weight
from wheelyard.targets.cpus import CPUS
from wheelyard.targets.identifiers import cibuildwheel_platform
from wheelyard.targets.target import DEFAULT_PLATFORM

Lines = dict[str, str]
"""Each variable's name, with the statement that sets it."""

_NAME = re.compile(r"(?!WY_)[A-Za-z_]\w*", re.ASCII)
_NOT_FOR_A_BUILD = re.compile(
    r"CIBW_(BUILD|SKIP|ENABLE|PLATFORM|ARCHS(_\w+)?|CACHE_PATH|OUTPUT_DIR|ALLOW_EMPTY"
    r"|PROJECT_REQUIRES_PYTHON|PRERELEASE_PYTHONS|FREE_THREADED_SUPPORT)"
    r"|.*COLOR.*|PIP_(DISABLE_PIP_VERSION_CHECK|NO_PYTHON_VERSION_WARNING|PROGRESS_BAR)|.*[a-z].*"
)
_FOR_APPLE = re.compile(r"(MACOSX|IPHONEOS)_DEPLOYMENT_TARGET")
_CONSTRAINTS = re.compile(r"(PIP|UV)_(BUILD_)?CONSTRAINT")
_OFFICIAL_IMAGE = re.compile(r"quay\.io/pypa/[a-z]+linux_?(\d+_\d+|\d+)_\w+([:@].*)?")
_ONLY_OURS = ("WY_BUILDER", "WY_CIBUILDWHEEL_CONFIG", "WY_BUILD_ENVIRONMENT", "WY_NATIVE_PACKAGES")
"""With these, our settings do not tell cibuildwheel all that it needs."""
_OLDEST_FLOOR, _USUAL_FLOOR, _NEWEST_FLOOR = "2_17", "2_28", "2_34"
_DONE_BY_THE_GATE = re.compile(
    r"(python3? -m |pipx run |uvx )?"
    r"(abi3audit|twine check|check-wheel-contents|auditwheel show)\b.*"
    r"|(uv |python3? -m )?pip install( [\w=.-]+)*"
)


def floor_of(wheel: Wheel) -> str:
    """Empty for a platform with no choice of floor, and for someone's own image."""
    found = _OFFICIAL_IMAGE.fullmatch(_image(wheel))
    if not found or wheel.target.platform != DEFAULT_PLATFORM:
        return ""
    if "_" not in found[1] or found[1] < _USUAL_FLOOR:
        return _OLDEST_FLOOR
    # The rarer CPUs have images in between and above, and get their own floors by themselves.
    return _NEWEST_FLOOR if found[1] == _NEWEST_FLOOR else _USUAL_FLOOR


def _image(wheel: Wheel) -> str:
    if not (options := wheel.options):
        return ""
    target = wheel.target
    images: dict[str, str] = getattr(options, f"{target.platform}_images") or {}
    return images[target.arch]


def translate(wheel: Wheel, places: Places, notes: list[Note]) -> Lines:
    lines = _Linux(wheel, wheel.options, places, notes).lines() if wheel.options else {}
    lines |= _setting("WY_CIBUILDWHEEL_CONFIG", wheel.config_file)
    lines |= _setting("WY_CIBUILDWHEEL_VERSION", wheel.cibuildwheel)
    # A Linux target may be handed off too. With no options of its own, it then gets ours.
    is_translated = (
        wheel.options and lines.keys().isdisjoint(_ONLY_OURS) and not has_settings(places.package)
    )
    return lines if is_translated else lines | dict(_for_cibuildwheel(wheel))


def _for_cibuildwheel(wheel: Wheel) -> Iterator[tuple[str, str]]:
    """What the workflow told it. On Linux, other variables stay outside its container."""
    own = cibuildwheel_platform(wheel.target)
    images = f"CIBW_{wheel.target.platform.upper()}_"
    for name, value in older_releases.variables(wheel.call.env, wheel.call.major).items():
        if not _NAME.fullmatch(name) or _NOT_FOR_A_BUILD.fullmatch(name):
            continue
        if name.startswith("CIBW_"):
            is_wanted = name.startswith(images) and value if name.endswith("_IMAGE") else True
            is_wanted = is_wanted and name.removesuffix(f"_{own.upper()}") in _variables()
        else:
            is_wanted = bool(value) and own != "linux" and name != "PATH"
            is_wanted = is_wanted and not (own == "windows" and _FOR_APPLE.fullmatch(name))
        if is_wanted:
            yield name, f"export {name}={shlex.quote(value.strip())}"


@cache
def _variables() -> set[str]:
    options = OptionsReader(platform="linux", env={}).default_options
    return {f"CIBW_{name.upper().replace('-', '_')}" for name in (*options, "inherit")}


def _setting(name: str, value: str) -> Lines:
    return {name: f"{name}={shlex.quote(value)}"} if value else {}


def _list(name: str, words: Iterable[str]) -> Lines:
    return {name: f"{name}=({joined})"} if (joined := shlex.join(words)) else {}


def _in_turn(*commands: str) -> str:
    """Each has its own shell in cibuildwheel. Without one, `a && b` could fail unseen."""
    *first, last = [each for each in commands if each] or [""]
    return "\n".join([*(f"(\n{each}\n)" for each in first), last])


class _Linux:
    def __init__(
        self, wheel: Wheel, options: BuildOptions, places: Places, notes: list[Note]
    ) -> None:
        self._wheel, self._options, self._places, self._notes = wheel, options, places, notes
        self._target = wheel.target
        self._packages: list[str] = []
        self._needs_container = False

    def lines(self) -> Lines:
        options = self._options
        exports, computed = self._environment()
        before = _in_turn(
            self._script("before-all", options.before_all),
            self._script("before-build", options.before_build or ""),
        )
        settings = [
            f"{key}={self._places.in_setting(each)}"
            for key, values in options.config_settings.items()
            for each in ([values] if isinstance(values, str) else values)
        ]
        lines = {
            **_setting("WY_MANYLINUX", floor_of(self._wheel)),
            "CIBUILDWHEEL": "export CIBUILDWHEEL=1",
            **exports,
            **_setting("WY_BUILD_ENVIRONMENT", computed),
            **_setting("WY_BEFORE_BUILD", before),
            **_list("WY_CONFIG_SETTINGS", settings),
            **_list("WY_EXCLUDE_LIBRARIES", self._excluded_libraries()),
            **self._tests(computed),
            **self._native_packages(),
        }
        self._what_has_no_counterpart()
        return lines | _setting("WY_BUILDER", "cibuildwheel" if self._needs_container else "")

    def _leave_to_cibuildwheel(self, option: str, reason: str, instead: str) -> None:
        self._needs_container = True
        advice = (
            f"{reason}, so cibuildwheel still builds these targets, in its container. "
            f"To build them here, {instead}, and drop WY_BUILDER from the env."
        )
        self._notes.append(Note(Weight.SLOWER, option, advice))

    def _script(self, option: str, script: str) -> str:
        """Without its package manager's lines. Empty if it cannot run outside a container."""
        split = system_packages.split(script)
        by_manager = split.by_manager
        on_alpine = self._target.platform != DEFAULT_PLATFORM
        # Where a script tries several, the one that the image has.
        fitting = sorted(
            by_manager, key=lambda m: ((m == "apk") != on_alpine, system_packages.MANAGERS.index(m))
        )
        self._packages += by_manager[fitting[0]] if fitting else []
        is_test = "test" in option
        if reason := self._places.why_container(split.rest, is_test=is_test):
            instead = (
                "write a WY_TEST_COMMAND that needs no root"
                if is_test
                else "use WY_NATIVE_PACKAGES, or a WY_BEFORE_BUILD that installs under $WY_PREFIX"
            )
            self._leave_to_cibuildwheel(option, reason, instead)
            return ""
        # A build's venv stands in for the container's own Python.
        command = self._places.in_command(re.sub(r"(pip install.*?) --system\b", r"\1", split.rest))
        is_elsewhere = command and option != "test-command" and self._places.way_to_start
        return f"{self._go_to_start()}\n{command}" if is_elsewhere else command

    def _go_to_start(self) -> str:
        return self._places.in_command("cd {project}")

    def _native_packages(self) -> Lines:
        found, target = system_packages.counterparts(self._packages), self._target
        if found.unknown:
            reason = f"no library of conda-forge is known to stand for {', '.join(found.unknown)}"
            self._leave_to_cibuildwheel("system packages", reason, "fill in WY_NATIVE_PACKAGES")
        elif found.libraries and not (
            target.platform == DEFAULT_PLATFORM and CPUS[target.arch].conda
        ):
            reason = "conda-forge has libraries only for manylinux on its main CPUs"
            instead = "compile them in WY_BEFORE_BUILD"
            self._leave_to_cibuildwheel("system packages", reason, instead)
        return _list("WY_NATIVE_PACKAGES", dict.fromkeys(found.libraries))

    def _environment(self) -> tuple[Lines, str]:
        """Plain values are exported. The others are computed where and when the build runs."""
        lines: Lines = {}
        computed: list[tuple[str, str]] = []
        for name, text in self._assignments(self._options.environment.assignments):
            is_plain = not re.search(r"[$`]", self._places.in_command(text))
            if _CONSTRAINTS.fullmatch(name) and (path := self._file(text)):
                lines |= _setting("WY_BUILD_CONSTRAINTS", path)
            elif is_plain and name not in dict(computed):
                lines[name] = f"export {name}={shlex.quote(''.join(shlex.split(text)))}"
            else:
                computed.append((name, text))
        passed = [name for name in self._wheel.passed if name not in self._wheel.call.env]
        lines |= _list("WY_PASS_ENV", filter(_NAME.fullmatch, passed))
        return lines, self._exported(computed)

    def _assignments(
        self, assignments: Iterable[EnvironmentAssignment]
    ) -> Iterator[tuple[str, str]]:
        """Each value is a word of bash."""
        for each in assignments:
            is_bash = isinstance(each, EnvironmentAssignmentBash)
            name, text = repr(each).split("=", 1)
            text = text if is_bash else shlex.quote(text)
            if name == "PATH":
                # The container's folders would be this machine's, with its compilers in them.
                foreign = rf"({SYSTEM_FOLDER}|\$HOME/|\$\{{HOME\}}/|~/|/s?bin\b)[^:\"']*"
                text = re.sub(rf"(?<![^:\"']){foreign}:|:{foreign}", "", text)
                if not re.search(r"\$\{?PATH", text) or re.fullmatch(r"\W*PATH\W*", text):
                    continue
            inner = " ".join(re.findall(r"\$\(.*\)|`.*`", text))
            if not _NAME.fullmatch(name):
                self._notes.append(Note(Weight.MINOR, f"environment {name}", "no env can set it"))
            elif reason := self._places.why_container(inner):
                self._leave_to_cibuildwheel(f"environment {name}", reason, "set it in an env")
            elif "COLOR" not in name:
                yield name, text

    def _exported(self, assignments: Iterable[tuple[str, str]]) -> str:
        lines = [f"export {name}={self._places.in_command(text)}" for name, text in assignments]
        if self._places.way_to_start and re.search(r"\$\(|`|PWD", "".join(lines)):
            lines = [self._go_to_start(), *lines, 'cd "$WY_PROJECT_DIR"']
        return "\n".join(lines)

    def _file(self, word: str) -> str:
        """From the package's folder, or "" if the word names no file in the repository."""
        name = re.sub(r"\$\(pwd\)|\$\{?PWD\}?", ".", "".join(shlex.split(word)))
        path = self._places.from_package(name)
        return path if os.path.isfile(self._places.package / path) else ""

    def _tests(self, computed: str) -> Lines:
        options = self._options
        if not options.test_command or not options.globals.test_selector(self._wheel.identifier):
            return {}
        before = self._script("before-test", options.before_test or "")
        if not (command := self._script("test-command", options.test_command)):
            return {}
        if options.test_sources:
            command = f"{self._go_to_start()}\n{command}" if self._places.way_to_start else command
        else:
            command = f'cd "$(mktemp -d)"\n{command}'
        own = self._exported(self._assignments(options.test_environment.assignments))
        whole = "\n".join(filter(None, (computed, own, _in_turn(before, command))))
        requires = list(self._test_requirements())
        return {
            **_list("WY_TEST_REQUIRES", requires + ["pip"] * bool(re.search("-m +pip", whole))),
            **_list("WY_TEST_EXTRAS", re.findall(r"[\w.-]+", options.test_extras)),
            **_list("WY_TEST_GROUPS", options.test_groups),
            **_setting("WY_TEST_COMMAND", whole),
        }

    def _test_requirements(self) -> Iterator[str]:
        words = iter(self._wheel.test_requires)
        for word in words:
            if found := re.fullmatch(r"(?:-r|--requirement=?) *(.*)", word):
                yield f"-r {self._places.from_package(found[1] or next(words, ''))}"
            elif word.startswith("-"):
                takes_value = "=" not in word and word not in ("--pre", "-U", "--prefer-binary")
                option = f"{word} {next(words, '')}" if takes_value else word
                advice = "WY_TEST_REQUIRES takes no options. Put it in a requirements file."
                self._notes.append(Note(Weight.MINOR, f"test-requires {option}", advice))
            elif re.match(r"\.|/project|\{(project|package)\}", word):
                yield f"./{self._places.from_package(word)}"
            else:
                yield word

    def _excluded_libraries(self) -> Iterator[str]:
        for command in re.split(r"&&|;|\n", self._options.repair_command.replace("\\\n", " ")):
            if re.match(r"\s*(\w+=\S+ +)*(python3? -m )?auditwheel( -v+)? repair\b", command):
                yield from re.findall(r"--exclude[ =]+['\"]?([^\s'\"]+)", command)
            elif command.strip() and not _DONE_BY_THE_GATE.fullmatch(command.strip()):
                reason = f"it does more than auditwheel (`{command.strip()[:40]}`)"
                instead = "see whether the wheels are right without that"
                self._leave_to_cibuildwheel("repair-wheel-command", reason, instead)

    def _what_has_no_counterpart(self) -> None:
        options, image = self._options, _image(self._wheel)
        if not _OFFICIAL_IMAGE.fullmatch(image):
            reason = "the build may need what is in an image of the project's own"
            self._leave_to_cibuildwheel("the Linux image", reason, "name its libraries in an env")
        if arguments := shlex.join(options.build_frontend.args):
            advice = (
                f"the backend is called directly, without {arguments}. "
                "WY_BUILD_REQUIRES and WY_CONFIG_SETTINGS may do the same."
            )
            self._notes.append(Note(Weight.MINOR, "build-frontend", advice))
        if options.dependency_constraints.base_file_path not in (
            None,
            DependencyConstraints.pinned().base_file_path,
        ):
            advice = "it pins cibuildwheel's own tools. See WY_BUILD_CONSTRAINTS for the build's."
            self._notes.append(Note(Weight.MINOR, "dependency-versions", advice))
        if options.container_engine.create_args:
            advice = "Linux builds use no container. See the docker env and WY_CONTAINER_ARGS."
            self._notes.append(Note(Weight.CHANGES_WHEELS, "container-engine", advice))
