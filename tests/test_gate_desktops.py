"""What the rules for macOS and Windows let pass. support/desktops.py has what breaks each."""

import random
from dataclasses import replace

import pytest

from corpus import download
from support import desktops as d
from support.tools import default_settings
from wheelyard.gate.static import inspect
from wheelyard.targets.desktops import MacMachine, mac_machines

ADDS_FOLDER = {"greenlet/__init__.py": "import os\nos.add_dll_directory('libs')\n"}
PRELOADS = {"greenlet/__init__.py": "import ctypes\nctypes.CDLL('libs/z.dll')\n"}
TORCH = {"headers": ["Requires-Dist: torch"]}


def findings(wheel, **changes):
    settings = replace(default_settings(), **changes)
    found = inspect(wheel, settings)
    assert not found.not_checked
    return {(each.rule, each.severity) for each in found.findings(settings, "off")}


@pytest.mark.slow
@pytest.mark.parametrize("key", ["pyzmq:macos", "setproctitle:macos", "greenlet:windows"])
def test_a_published_wheel_has_no_finding(key):
    assert findings(download(key, d.PINS)) == set()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("make", "warned"),
    [
        (lambda: d.universal(tag=d.INTEL_MAC), ""),
        (lambda: d.linked_to(b"/usr/lib/libz.1.dylib"), ""),
        (lambda: d.linked_to(b"@rpath/libtorch_cpu.dylib", **TORCH), "macho-library"),
        (lambda: d.arm_mac({"Main.class": b"\xca\xfe\xba\xbe\0\0\0\x34"}), ""),
        (lambda: d.arm_mac({"tests/data/old.dylib": d.unsigned(d.title())}), "macho-signature"),
        (lambda: d.needing(b"WS2_32.dll"), ""),
        (lambda: d.needing(b"z.dll", {"greenlet/Z.DLL": d.greenlet()}), ""),
        (lambda: d.needing(b"z.dll", {"libs/z.dll": d.greenlet(), **ADDS_FOLDER}), ""),
        (lambda: d.needing(b"z.dll", {"libs/z.dll": d.greenlet(), **PRELOADS}), "pe-library"),
        (lambda: d.needing(b"MSVCP140.dll"), "pe-library"),
        (lambda: d.needing(b"torch.dll", **TORCH), "pe-library"),
        (lambda: d.windows({"greenlet/helper.dylib": d.title()}), "pe-machine"),
    ],
)
def test_what_may_well_load_is_no_error(make, warned):
    assert findings(make()) == ({(warned, "warning")} if warned else set())


@pytest.mark.slow
def test_a_library_that_users_have_can_be_excluded():
    assert not findings(d.needing(b"NVCUDA.dll"), exclude_libraries=("nvcuda*",))
    assert not findings(d.linked_to(b"/opt/lib/libodbc.2.dylib"), exclude_libraries=("libodbc*",))


@pytest.mark.slow
@pytest.mark.parametrize(("make", "member"), [(d.arm_mac, d.TITLE), (d.windows, d.GREENLET)])
def test_a_garbled_header_never_stops_the_gate(make, member):
    seeded, rules = random.Random(0), set()

    def garbled(data):
        content = bytearray(data)
        for _ in range(12):
            content[seeded.randrange(4, 1500)] = seeded.choice((0, 0x7F, 0xFF))
        return bytes(content)

    for _ in range(40):
        rules |= {rule for rule, _ in findings(make({member: garbled}))}
    assert rules & {"macho-damaged", "pe-damaged"}


@pytest.mark.parametrize(
    ("platforms", "python", "machines"),
    [
        ("macosx_10_9_universal2", "cp312", {"x86_64": (10, 9), "arm64": (11, 0)}),
        ("macosx_10_9_x86_64", "cp314", {"x86_64": (10, 15)}),
        ("macosx_14_0_arm64.macosx_12_0_arm64", "py3", {"arm64": (12, 0)}),
        ("macosx_10_6_intel", "cp39", {"x86_64": (10, 6)}),
        ("ios_13_0_arm64_iphoneos", "cp313", {}),
    ],
)
def test_what_a_tag_promises(platforms, python, machines):
    expected = {MacMachine(*each) for each in machines.items()}
    assert set(mac_machines(platforms.split("."), python)) == expected
