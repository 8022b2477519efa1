"""Tells the files that a project keeps for its tests and examples."""

import re

from wheelyard.gate.facts import Linux, Package
from wheelyard.wheel.name import escaped

_WORDS = re.compile(
    r"(self|unit|doc)?test(s|ing|data|suite|cases?|certs?|keys?)?|fixtures?|examples?|samples?"
    r"|mocks?|fakes?|dummy|snakeoil|conftest|fuzz|fuzzing|docs?"
)


def is_fixture(member: str, package: Package) -> bool:
    """The project's own name, be it `mock`, says nothing of a file."""
    name = escaped(package.project)
    own = (name, f"{name}_libs", f"{name}_{escaped(package.version)}")
    parts = (part for part in member.split("/") if escaped(part.removesuffix(".data")) not in own)
    return any(
        _WORDS.fullmatch(word) for part in parts for word in re.split(r"[^a-z]+", part.lower())
    )


def is_test_data(member: str, linux: Linux) -> bool:
    """A module among the tests is still imported by them."""
    return member not in linux.modules and is_fixture(member, linux.wheel)
