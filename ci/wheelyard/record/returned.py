"""returned.json: what one run of cibuildwheel left, as handoff.pyz wrote it down."""

import hashlib

from msgspec import Struct

from wheelyard.record.plan import Plan
from wheelyard.system import documents


class Returned(Struct, frozen=True):
    format: int
    plan: str
    """Its `plan_digest`."""
    commit: str
    cibuildwheel: str
    status: int | None
    """cibuildwheel's exit status. None if the job was stopped before that."""
    has_tests: dict[str, bool]
    """By the id of each target of the run."""
    wheels: dict[str, str]
    """Each file's SHA-256."""


def plan_digest(plan: Plan) -> str:
    return hashlib.sha256(documents.encode(plan)).hexdigest()
