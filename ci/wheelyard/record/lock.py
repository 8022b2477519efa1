"""The exact packages of one toolchain component."""

from msgspec import Struct


class LockedPackage(Struct, frozen=True, omit_defaults=True):
    name: str
    version: str
    build: str
    subdir: str
    extension: str
    size: int
    sha256: str
    source: str = "conda"


class Lock(Struct, frozen=True):
    format: int
    platform: str
    packages: tuple[LockedPackage, ...]
