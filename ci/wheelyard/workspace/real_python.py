"""The interpreter that runs a target's checks and tests, where our locks have none."""

from collections.abc import Mapping

from wheelyard.config.settings import Config
from wheelyard.errors import InfraError, UsageError
from wheelyard.targets.interpreters import Interpreter
from wheelyard.targets.platform import Platform
from wheelyard.toolchain import catalog
from wheelyard.toolchain.component import Locked, Role
from wheelyard.toolchain.executors import NoInterpreter
from wheelyard.toolchain.locks import Lacking
from wheelyard.wheel.binaries.elf import BadElf, read_elf
from wheelyard.wheel.policy import policy_for
from wheelyard.workspace import needs
from wheelyard.workspace.supplier import Supplied, Supplier

_WAYS_OUT = (
    "Set WY_TARGET_PYTHON to an archive of one in python-build-standalone's layout, name a mirror "
    "in UV_PYTHON_INSTALL_MIRROR, or set WY_TARGET_PYTHON=none to build without running."
)


def supply(supplier: Supplier, components: Mapping[Role, Locked]) -> Supplied:
    """`components` are the target's others."""
    settings = supplier.settings
    interpreter, platform = Interpreter.parse(settings.python), needs.platform_of(settings)
    if not settings.runs_wheels or (settings.target_python == "auto" and "python" in components):
        return {}
    if settings.target_python != "auto":
        given = catalog.given_python(settings.target_python, interpreter)
        supplied = supplier.install(supplier.locks({"real_python": given}))
        _require_fitting(supplied, interpreter, platform)
        return supplied
    wanted = needs.standalone_python(interpreter, platform)
    try:
        return supplier.install(supplier.locks({"real_python": wanted}))
    except (Lacking, InfraError) as error:
        lack = f"there is no Python {interpreter.name} for {platform.tag} to run the wheel with"
        raise NoInterpreter(f"{lack}: {error.message}", _WAYS_OUT) from None


def require_obtainable(config: Config) -> None:
    """For a target that would be ours but for its interpreter."""
    settings = config.settings
    may_be_ours = config.target.is_linux and settings.builder == "auto"
    why = needs.why_not_run(settings) if may_be_ours else ""
    if why and why == needs.why_not_ours(settings):
        raise NoInterpreter(f"{config.target.id}: {why}", _WAYS_OUT)


def _require_fitting(supplied: Supplied, interpreter: Interpreter, platform: Platform) -> None:
    _, prefix = supplied["real_python"]
    policy = policy_for(platform)
    try:
        with (prefix / "bin/python").open("rb") as stream:
            is_for_platform = policy.is_for(read_elf(stream))
    except (OSError, BadElf):
        is_for_platform = False
    if not is_for_platform or not (prefix / "lib" / interpreter.folder / "os.py").exists():
        raise UsageError(
            f"WY_TARGET_PYTHON holds no Python {interpreter.name} for {platform.tag}",
            "Give each target its own, with $WY_PYTHON, $WY_PLATFORM and $WY_ARCH in the name.",
        )
