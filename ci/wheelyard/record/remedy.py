"""A line of env that would give a build what it lacks."""

import shlex
from collections.abc import Sequence

from msgspec import Struct

from wheelyard.errors import WorkError


class Remedy(Struct, frozen=True, omit_defaults=True):
    why: str
    setting: str
    """Or any other variable, which is then exported."""
    value: str
    """Empty if no package is known to hold `file`."""
    appends: bool = True
    is_guess: bool = False
    """The build asked for it, but may have failed for another reason."""
    file: tuple[str, str] | None = None
    """The kind and name of what is missing."""

    @property
    def line(self) -> str:
        word = shlex.quote(self.value)
        if not self.setting.startswith("WY_"):
            return f"export {self.setting}={word}"
        return f"{self.setting}+=({word})" if self.appends else f"{self.setting}={word}"


def described(remedies: Sequence[Remedy]) -> str:
    """The lines come last, ready to paste."""
    lines = [f"{each.why[0].upper()}{each.why[1:]}." for each in remedies]
    if known := [each for each in remedies if each.value]:
        verb = "Try adding" if all(each.is_guess for each in known) else "Add"
        lines.append(f"{verb} to envs/default, or let `wheelyard init --probe` do it:")
        lines += dict.fromkeys(each.line for each in known)
    return "\n".join(lines)


class Lacking(WorkError):
    """A failure that more set-up would mend."""

    def __init__(self, message: str, remedies: Sequence[Remedy]) -> None:
        super().__init__(message, described(remedies))
        self.remedies = remedies
