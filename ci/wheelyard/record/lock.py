"""The exact packages of one toolchain component."""

from msgspec import Struct


class LockedPackage(Struct, frozen=True):
    name: str
    version: str
    build: str
    subdir: str
    extension: str
    size: int
    sha256: str


class Lock(Struct, frozen=True):
    format: int
    platform: str
    packages: tuple[LockedPackage, ...]
