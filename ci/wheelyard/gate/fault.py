"""What a file of rules declares, and what its checks return."""

from dataclasses import dataclass
from typing import NamedTuple

from wheelyard.record.run import Severity

REBUILD = "Build the wheel again, and do not edit it by hand."
RESTAMP = "`wheelyard stamp` writes a clean copy."
FIX_METADATA = "Correct it in pyproject.toml and build again."


@dataclass(frozen=True)
class Rule:
    about: str
    fix: str
    severity: Severity = "error"
    stops_install: bool = False
    """Whether a wheel that breaks it is not worth installing."""


class Fault(NamedTuple):
    rule: str
    member: str
    message: str
    harmless: bool = False
    """Makes it a warning: nothing that users run is known to break."""
