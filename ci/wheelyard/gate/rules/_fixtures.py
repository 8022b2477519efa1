"""Tells the files that a project keeps for its tests and examples."""

import re

_WORDS = re.compile(
    r"(self|unit|doc)?test(s|ing|data|suite|cases?|certs?|keys?)?|fixtures?|examples?|samples?"
    r"|mocks?|fakes?|dummy|snakeoil|conftest|fuzz|fuzzing|docs?"
)


def is_fixture(member: str) -> bool:
    """A top folder such as `mock` is the project's own name, which says nothing of the file."""
    parts = member.lower().split("/")
    said = (
        parts[1:]
        if len(parts) > 1 and parts[0] not in ("test", "tests", "examples", "docs")
        else parts
    )
    return any(_WORDS.fullmatch(word) for part in said for word in re.split(r"[^a-z]+", part))
