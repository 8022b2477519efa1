"""Sizes, durations and counts as people write them."""

import re
from collections.abc import Sequence
from decimal import Decimal

_BYTES = {"b": 1, "kb": 10**3, "mb": 10**6, "gb": 10**9, "tb": 10**12}
_BYTES |= {"kib": 2**10, "mib": 2**20, "gib": 2**30, "tib": 2**40}
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}


def _quantity(text: str) -> tuple[Decimal, str]:
    match = re.fullmatch(r"\s*([0-9]+(?:\.[0-9]+)?)\s*([A-Za-z]+)\s*", text)
    return (Decimal(match[1]), match[2].lower()) if match else (Decimal(), "")


def parse_size(text: str) -> int:
    number, unit = _quantity(text)
    if unit not in _BYTES:
        raise ValueError("a size with a unit, such as 100MiB, 100MB or 4096B")
    return int(number * _BYTES[unit])


def parse_duration(text: str) -> float:
    number, unit = _quantity(text)
    if unit not in _SECONDS or not number:
        raise ValueError("a time above zero with a unit, such as 90s, 30m or 2h")
    return float(number) * _SECONDS[unit]


def format_size(size: int) -> str:
    for unit in ("GiB", "MiB", "KiB"):
        if abs(size) >= _BYTES[unit.lower()]:
            return f"{size / _BYTES[unit.lower()]:.1f} {unit}"
    return f"{size} B"


def format_duration(seconds: float) -> str:
    if seconds < 60:
        return f"{seconds:.1f} s"
    return f"{int(seconds // 60)} min {int(seconds % 60)} s"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def some_of(names: Sequence[str], shown: int = 3) -> str:
    return ", ".join(names[:shown]) + (
        f" and {len(names) - shown:,} more" if len(names) > shown else ""
    )
