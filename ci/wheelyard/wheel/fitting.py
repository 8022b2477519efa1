"""Whether a wheel's name is one that a target's build would give."""

from wheelyard.targets.identifiers import identifier_of, is_platform_of
from wheelyard.targets.target import Target
from wheelyard.wheel.name import LinuxPlatform, WheelName


def is_for_platform(wheel: WheelName, target: Target) -> bool:
    if not (identifier := identifier_of(target)):
        return wheel.is_pure
    modern = (str(LinuxPlatform.parse(each) or each) for each in wheel.platforms)
    return any(is_platform_of(identifier, each) for each in modern)


def is_for_python(wheel: WheelName, target: Target) -> bool:
    if target.raw.startswith("gp"):
        return wheel.python in ("py3", f"graalpy3{target.interpreter.minor}")
    is_pypy = not target.interpreter.is_cpython and wheel.python == target.interpreter.tag
    return is_pypy or wheel.runs_on(target)
