"""Has Debian's rustup fetch the Rust project's own components, and keeps only those."""

import os
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import certifi

from ..sources import Unsolvable
from . import remove, rust
from .detached import detach

_NOT_THERE = (
    "no release found",
    "unavailable for download",
    "does not support",
    "nonexistent rust",
)


def finish(prefix: Path, multiarch: str, release: str, wanted: Sequence[str], mark: str) -> None:
    """`mark` differs for each mirror, and for each day of a release such as `nightly`."""
    detach(prefix, [rustup := prefix / "usr/bin/rustup"], multiarch)
    with tempfile.TemporaryDirectory(dir=prefix.parent) as home:
        env = {"SSL_CERT_FILE": certifi.where(), **os.environ}
        env |= {"RUSTUP_HOME": home, "CARGO_HOME": home, "RUST_BACKTRACE": "0"}
        options = ("--profile=minimal", "--no-self-update", *wanted)
        argv = [str(rustup), "toolchain", "install", release, *options]
        done = subprocess.run(argv, env=env, cwd=home, capture_output=True, text=True)
        if done.returncode:
            said = done.stderr[max(done.stderr.rfind("error: "), 0) :].strip()
            kind = Unsolvable if any(words in said for words in _NOT_THERE) else OSError
            raise kind(f"{said}\nrustup cannot get it. RUSTUP_DIST_SERVER names a mirror.")
        remove(prefix, "*")
        for path in Path(home).glob("toolchains/*/*"):
            path.rename(prefix / path.name)
    rust.finish(prefix)
