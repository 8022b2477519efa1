"""What a forge provides, and which one this job runs on."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Protocol, cast

from wheelyard.record.plan import Plan
from wheelyard.record.run import CiContext
from wheelyard.system import discovery, terminal
from wheelyard.system.masking import inert

if TYPE_CHECKING:
    from wheelyard.forges.api import CommentApi
    from wheelyard.report.model import Summary

_SHARED = {"api", "comment", "context", "fanout", "gitlab_pipeline", "installing"}
"""Every other file in this folder is a forge."""


class Forge(Protocol):
    """A forge's module. Every run imports it, so it imports what is heavy only when asked."""

    def is_running(self) -> bool: ...

    def context(self) -> CiContext:
        """Its `system` is the module's name."""

    def fold_marks(self, title: str) -> tuple[str, str]:
        """The lines that open and close a folded section of the log."""

    def pipeline(self, plan: Plan) -> str:
        """The plan in the form that this forge fans out. It is acted on, so it is never masked."""

    def comment_api(self, pull_request: int) -> "CommentApi":
        """Raises NotAllowed if there is no token."""

    def show_in_job(self, summary: "Summary") -> None:
        """Shows the summary in whatever ways need no token."""


@cache
def forges() -> dict[str, Forge]:
    package = "wheelyard.forges"
    names = (name for name in discovery.names_in(package) if name not in _SHARED)
    return {name: cast(Forge, import_module(f"{package}.{name}")) for name in names}


def current() -> Forge | None:
    return next((forge for forge in forges().values() if forge.is_running()), None)


def detect() -> CiContext:
    return forge.context() if (forge := current()) else CiContext()


def fold(title: str, body: str) -> bool:
    """Prints a step's log as a folded section, if this is a forge's job."""
    if not (forge := current()):
        return False
    opening, closing = forge.fold_marks(" ".join(inert(title).split()))
    terminal.ci_command(f"{opening}\n{inert(body).rstrip()}\n{closing}")
    return True
