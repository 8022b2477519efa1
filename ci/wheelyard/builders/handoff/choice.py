"""Which builder a target gets."""

from functools import cache

from wheelyard.config.settings import Config
from wheelyard.errors import UsageError, suggest
from wheelyard.targets.identifiers import identifier_of
from wheelyard.workspace.needs import why_not_ours


def why_handed_off(config: Config) -> str:
    """Empty for a target that wheelyard builds."""
    target, builder = config.target, config.settings.builder
    if not identifier_of(target):
        return ""
    if not target.is_linux:
        return f"cibuildwheel builds {target.platform} wheels"
    if target.raw:
        return "cibuildwheel builds for this Python"
    if builder == "cibuildwheel":
        return "WY_BUILDER is cibuildwheel"
    return why_not_ours(config.settings) if builder == "auto" else ""


def require_ours(config: Config) -> None:
    if reason := why_handed_off(config):
        hint = "To try it all the same, add --set WY_BUILDER=wheelyard."
        raise UsageError(
            f"wheelyard does not build {config.target.id}: {reason}",
            hint if config.target.is_linux else "Choose another with --platform.",
        )


def why_nobody_builds(config: Config) -> str:
    """Empty unless the target is for cibuildwheel, and that has no such identifier."""
    if not why_handed_off(config) or not is_pinned(config):
        return ""
    identifier = identifier_of(config.target)
    if identifier in _known_identifiers():
        return ""
    lacks = f"cibuildwheel {pinned_version()} has no {identifier}"
    if config.target.raw:
        otherwise = "If another release has it, name that in WY_CIBUILDWHEEL_VERSION."
        raise UsageError(
            lacks, f"{suggest(identifier, _known_identifiers(), ' ')} {otherwise}".strip()
        )
    return f"{lacks} (see WY_CIBUILDWHEEL_VERSION)"


def is_pinned(config: Config) -> bool:
    return config.settings.cibuildwheel_version in ("", pinned_version())


def pinned_version() -> str:
    from cibuildwheel import __version__

    return __version__


@cache
def _known_identifiers() -> frozenset[str]:
    from cibuildwheel.util.resources import read_all_configs

    return frozenset(each["identifier"] for rows in read_all_configs().values() for each in rows)
