"""CPU time by program, from the kernel's taskstats. It sees into containers, and needs root."""

import os
import socket
import struct
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

_NETLINK_GENERIC, _SO_RCVBUFFORCE = 16, 33
_CONTROLLER, _GET_FAMILY, _FAMILY_ID, _FAMILY_NAME = 16, 3, 1, 2
_GET, _REGISTER_CPUS, _OF_A_THREAD, _STATISTICS = 1, 3, 4, 3
_REQUEST, _ACKNOWLEDGE, _ERROR = 1, 4, 2
# Netlink's header, then the generic family's.
_HEADER = struct.Struct("=IHH8xBB2x")
# struct taskstats: the nanoseconds on a CPU, and the thread's name.
_RECORD = struct.Struct("=72xQ32s")
_ROOM_FOR_RECORDS = 2**29


def _ask(kernel, family, command, attribute, text, flags=0):
    value = f"{text}\0".encode()
    body = struct.pack("=HH", 4 + len(value), attribute) + value + bytes(-len(value) % 4)
    kernel.send(_HEADER.pack(_HEADER.size + len(body), family, _REQUEST | flags, command, 1) + body)
    kind = None
    # A record may come before the answer.
    while kind not in (_ERROR, _CONTROLLER):
        kind = _HEADER.unpack_from(reply := kernel.recv(2**16))[1]
    if kind == _ERROR and (number := -struct.unpack_from("=i", reply, 16)[0]):
        raise OSError(number, "cannot listen to the kernel's taskstats, which needs root")
    return reply[_HEADER.size :]


def _attributes(data):
    found = {}
    while data:
        length, kind = struct.unpack_from("=HH", data)
        found[kind], data = data[4:length], data[length + -length % 4 :]
    return found


@contextmanager
def cpu_by_program():
    """Yields a Counter, which is filled at the end, by the names of the threads that ended."""
    seconds = Counter()
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_GENERIC) as kernel:
        kernel.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _ROOM_FOR_RECORDS)
        about = _attributes(_ask(kernel, _CONTROLLER, _GET_FAMILY, _FAMILY_NAME, "TASKSTATS"))
        (family,) = struct.unpack("=H", about[_FAMILY_ID])
        cpus = Path("/sys/devices/system/cpu/possible").read_text().strip()
        _ask(kernel, family, _GET, _REGISTER_CPUS, cpus, _ACKNOWLEDGE)
        yield seconds
        with suppress(BlockingIOError):
            while message := kernel.recv(2**16, socket.MSG_DONTWAIT):
                thread = _attributes(_attributes(message[_HEADER.size :])[_OF_A_THREAD])
                nanoseconds, name = _RECORD.unpack_from(thread[_STATISTICS])
                seconds[os.fsdecode(name.rstrip(b"\0"))] += nanoseconds / 1e9
