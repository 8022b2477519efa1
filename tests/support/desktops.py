"""Wheels for macOS and Windows, made of binaries from published ones."""

import struct
from functools import cache

from corpus import download
from support.wheels import contents, make_wheel

PINS = {
    "pyzmq:macos": [
        "pyzmq-27.3.0-cp312-abi3-macosx_10_15_universal2.whl",
        "15155fd8f308d3bd47f67a8f6cc809f9db90abbf63c514c384a17622e2cf080f",
    ],
    "greenlet:windows": [
        "greenlet-3.5.6-cp312-cp312-win_amd64.whl",
        "7ac4abb3877c43af320392c664774eef6fa2cc063c79a55fc02d844a3cbe7395",
    ],
    "setproctitle:macos": [
        "setproctitle-1.3.8-cp312-cp312-macosx_11_0_arm64.whl",
        "823d7d8790a4f8484c7fa65468fcd9d009f13ffe5f0bc89ec0e0d2c165ac0335",
    ],
}
UNIVERSAL, ARM_MAC = "cp312-abi3-macosx_10_15_universal2", "cp312-cp312-macosx_11_0_arm64"
INTEL_MAC, WINDOWS = "cp312-abi3-macosx_10_15_x86_64", "cp312-cp312-win_amd64"
ZMQ, LIBZMQ = "zmq/backend/cython/_zmq.abi3.so", "zmq/.dylibs/libzmq.5.dylib"
TITLE = "setproctitle/_setproctitle.cpython-312-darwin.so"
GREENLET = "greenlet/_greenlet.cp312-win_amd64.pyd"
LINK_TO_LIBZMQ = b"@loader_path/../../.dylibs/libzmq.5.dylib"


@cache
def _binaries(key):
    members = contents(download(key, PINS)).items()
    return {k: v for k, v in members if k.endswith((".so", ".dylib", ".pyd")) and "test" not in k}


def _wheel(key, tag, changes=None, **options):
    """A change is new content, None to remove the member, or a function of the old content."""
    files = dict(_binaries(key))
    for member, change in (changes or {}).items():
        files[member] = change(files[member]) if callable(change) else change
    return make_wheel(tag=tag, files=files, **options)


def universal(changes=None, tag=UNIVERSAL, **options):
    return _wheel("pyzmq:macos", tag, changes, **options)


def arm_mac(changes=None, tag=ARM_MAC, **options):
    return _wheel("setproctitle:macos", tag, changes, **options)


def windows(changes=None, tag=WINDOWS, **options):
    return _wheel("greenlet:windows", tag, changes, **options)


def greenlet():
    return _binaries("greenlet:windows")[GREENLET]


def title():
    return _binaries("setproctitle:macos")[TITLE]


def swapped(old, new):
    """Changes a name inside a binary, and keeps every offset."""

    def change(data):
        assert old in data and len(new) <= len(old)
        return data.replace(old, new.ljust(len(old), b"\0"))

    return change


def first_slice(data):
    offset, size = struct.unpack_from(">II", data, 16)
    return data[offset : offset + size]


def unsigned(data):
    """LC_CODE_SIGNATURE becomes LC_FUNCTION_STARTS, which has the same shape."""
    return data.replace(struct.pack("<II", 0x1D, 16), struct.pack("<II", 0x26, 16), 1)


def linked_to(library, **options):
    return universal({ZMQ: swapped(LINK_TO_LIBZMQ, library)}, INTEL_MAC, **options)


def needing(dll, more=None, **options):
    return windows({GREENLET: swapped(b"KERNEL32.dll", dll), **(more or {})}, **options)


BROKEN = [
    (
        "macho-machine",
        "not for macOS on x86_64",
        lambda: arm_mac(tag="cp312-cp312-macosx_11_0_universal2"),
    ),
    ("macho-machine", "win_amd64", lambda: windows(tag=ARM_MAC)),
    ("macho-machine", "the tag says any", lambda: arm_mac(tag="py3-none-any")),
    ("macho-damaged", "cut short", lambda: arm_mac({TITLE: lambda data: data[:-200]})),
    ("macho-minimum", "10.15 or later", lambda: universal(tag=UNIVERSAL.replace("10_15", "10_9"))),
    ("macho-library", "/opt/homebrew/", lambda: linked_to(b"/opt/homebrew/lib/libz9.dylib")),
    ("macho-library", "does not lead to", lambda: linked_to(b"@rpath/libzmq.5.dylib")),
    ("macho-library", "has no arm64 code", lambda: universal({LIBZMQ: first_slice})),
    ("macho-python", "libpython3.12", lambda: linked_to(b"@rpath/libpython3.12.dylib")),
    ("macho-signature", "has no signature", lambda: arm_mac({TITLE: unsigned})),
    ("macho-signature", "changed after", lambda: arm_mac({TITLE: swapped(b"__cstring", b"__c")})),
    ("extension-suffix", "cp313", lambda: arm_mac(tag=ARM_MAC.replace("312", "313"))),
    ("extension-suffix", "cp312-abi3", lambda: windows(tag="cp312-abi3-win_amd64")),
    ("abi3", "after 3.7", lambda: universal(tag=UNIVERSAL.replace("cp312", "cp37"))),
    ("pe-machine", "not for win_arm64", lambda: windows(tag="cp312-cp312-win_arm64")),
    ("pe-machine", "macOS on arm64", lambda: arm_mac(tag=WINDOWS)),
    ("pe-damaged", "cut short", lambda: windows({GREENLET: lambda data: data[:5000]})),
    ("pe-damaged", "no binary", lambda: windows({GREENLET: b"version https://git-lfs"})),
    ("pe-library", "zlib1.dll", lambda: needing(b"ZLIB1.dll")),
    ("pe-library", "debug runtime", lambda: needing(b"msvcr90d.dll")),
    ("pe-library", "add_dll_directory", lambda: needing(b"z.dll", {"libs/z.dll": greenlet()})),
    (
        "pe-python",
        "python311.dll",
        lambda: windows({GREENLET: swapped(b"on312.dll", b"on311.dll")}),
    ),
    ("pe-python", "has python3.dll", lambda: windows(tag="cp312-abi3-win_amd64")),
]
