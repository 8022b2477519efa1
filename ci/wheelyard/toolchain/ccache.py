"""Settings for the compiler cache, and what it did."""

import socket
from pathlib import Path
from urllib.parse import urlsplit

from wheelyard.config.settings import CompilerCacheSettings
from wheelyard.toolchain.layout import Toolchain

_CONNECT_SECONDS = 2


def is_reachable(url: str) -> bool:
    """Asked once, so that a dead server costs one wait and not one for each file."""
    try:
        parts = urlsplit(url)
        port = parts.port or (6379 if parts.scheme == "redis" else 80)
        socket.create_connection((parts.hostname, port), _CONNECT_SECONDS).close()
    except (OSError, ValueError):
        return False
    return True


def cache_variables(toolchain: Toolchain, settings: CompilerCacheSettings) -> dict[str, str]:
    variables = {
        "CCACHE_DIR": str(settings.compiler_cache_dir),
        "CCACHE_CONFIGPATH": "/dev/null",
        "CCACHE_MAXSIZE": f"{max(settings.compiler_cache_size >> 20, 1)}MiB",
        "CCACHE_BASEDIR": str(toolchain.work),
        "CCACHE_NOHASHDIR": "1",
        # These two are for a build that calls ccache itself, with a compiler that we do not know.
        "CCACHE_COMPILERCHECK": "content",
        "CCACHE_NODIRECT": "1",
        "CCACHE_STATSLOG": str(_statistics(toolchain)),
        "CCACHE_TEMPDIR": str(toolchain.work / "scratch"),
    }
    if not settings.shared_cache_url or settings.shared_cache_mode == "off":
        return variables
    if settings.shared_cache_mode == "read":
        return variables | {"CCACHE_REMOTE_STORAGE": f"{settings.shared_cache_url} read-only=true"}
    # Resharing sends local hits too, or a warm machine would never fill the shared cache.
    return variables | {"CCACHE_REMOTE_STORAGE": settings.shared_cache_url, "CCACHE_RESHARE": "1"}


def hits_and_misses(toolchain: Toolchain) -> tuple[int, int]:
    """Counts files. One that was compiled ahead and then fetched is a miss."""
    log = _statistics(toolchain)
    hit, missed, source = set(), set(), b""
    for line in log.read_bytes().splitlines() if log.exists() else ():
        if line.startswith(b"#"):
            source = line
        elif line in (b"direct_cache_hit", b"preprocessed_cache_hit"):
            hit.add(source)
        elif line == b"cache_miss":
            missed.add(source)
    return len(hit - missed), len(missed)


def _statistics(toolchain: Toolchain) -> Path:
    return toolchain.work / "ccache.log"
