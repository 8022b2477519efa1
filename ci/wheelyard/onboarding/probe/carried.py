"""What `init` carried over from cibuildwheel was written for its container, and may not fit."""

from collections.abc import Sequence

from wheelyard.config.settings import Config
from wheelyard.record.remedy import Remedy

_WHY = "came from the settings for cibuildwheel, and the build fails with it"
_FOR_EVERY_BUILD = ("CIBUILDWHEEL",)
_SETTINGS = ("WY_BEFORE_BUILD", "WY_BUILD_ENVIRONMENT", "WY_CONFIG_SETTINGS")


class _Undoing(Remedy, frozen=True):
    @property
    def line(self) -> str:
        return f'{self.setting}=""' if self.setting.startswith("WY_") else f"unset {self.setting}"


class _TakingOver(Remedy, frozen=True):
    @property
    def line(self) -> str:
        return f"[[ $WY_PLATFORM-$WY_ARCH != {self.value} ]] || {self.setting}=wheelyard"


def taking_over(config: Config) -> list[Remedy]:
    """For a target that `init` left to cibuildwheel, because its scripts need a container."""
    if config.settings.builder != "cibuildwheel":
        return []
    why = "this builds without cibuildwheel's container. Its scripts there may have added features"
    return [_TakingOver(why, "WY_BUILDER", f"{config.target.platform}-{config.target.arch}")]


def undoings(
    config: Config, failure: str, added: Sequence[Remedy]
) -> tuple[list[Remedy], list[list[Remedy]]]:
    """Those that the failure names, and then batches to try when nothing else is left."""
    kept = {*_FOR_EVERY_BUILD, *(each.setting for each in added)}
    exports = {name: value for name, value in config.exports.items() if name not in kept}
    settings = {name: config.values[name].value for name in _SETTINGS if name in config.values}

    def undo(values: dict[str, str]) -> list[Remedy]:
        return [_Undoing(f"{n} {_WHY}", n, v) for n, v in values.items() if v]

    named = {
        name: value
        for name, value in (exports | settings).items()
        if any(sign in failure for sign in (f"{name}={value}", f"{name} exited", f"'{value}'"))
    }
    return undo(named), [undo(exports), *([each] for each in undo(settings))]
