"""The output folder's names, for modules that have not yet moved to record/."""

from wheelyard.record.output import PLAN, RECORD
from wheelyard.record.recorder import Recorder

__all__ = ["PLAN", "RECORD", "Recorder"]
