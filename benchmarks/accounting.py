"""CPU time by program, from the kernel's process accounting. It sees into containers."""

import ctypes
import os
import struct
import tempfile
from collections import Counter
from contextlib import contextmanager

# struct acct_v3: the process id, the user and system times, and the program's name.
_RECORD = struct.Struct("=16xI12xHH12x16s")
_TICKS_PER_SECOND = 100


def _account_to(path):
    if ctypes.CDLL(None, use_errno=True).acct(path):
        raise OSError(ctypes.get_errno(), "cannot turn on process accounting, which needs root")


def _seconds(packed):
    return ((packed & 0x1FFF) << 3 * (packed >> 13)) / _TICKS_PER_SECOND


@contextmanager
def cpu_by_program():
    """Yields a Counter, which is filled at the end. This replaces any accounting that was on."""
    seconds = Counter()
    with tempfile.NamedTemporaryFile() as records:
        _account_to(os.fsencode(records.name))
        try:
            yield seconds
        finally:
            _account_to(None)
        for process, user, system, name in _RECORD.iter_unpack(records.read()):
            # Turning it off writes a record of the caller's whole life.
            if process != os.getpid():
                seconds[os.fsdecode(name.rstrip(b"\0"))] += _seconds(user) + _seconds(system)
