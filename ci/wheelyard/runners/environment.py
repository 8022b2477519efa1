"""The part of the caller's environment that project code may see."""

import os
import shutil
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from wheelyard.system.credentials import without_credentials

CERTIFICATES = (
    "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "PIP_CERT",
    "GIT_SSL_CAINFO",
)
PROXIES = tuple(
    f(f"{kind}_proxy") for kind in ("http", "https", "all", "no") for f in (str, str.upper)
)
_INDEXES = (
    *("PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_FIND_LINKS", "PIP_TRUSTED_HOST", "PIP_NO_INDEX"),
    *("UV_INDEX", "UV_INDEX_*", "UV_DEFAULT_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS"),
    *("UV_INSECURE_HOST", "UV_NATIVE_TLS", "UV_SYSTEM_CERTS", "UV_HTTP_TIMEOUT", "UV_OFFLINE"),
    "UV_EXCLUDE_NEWER",
)
_ALLOWED = (*CERTIFICATES, "SSL_CERT_DIR", *PROXIES, *_INDEXES, "CI")


def visible_environment(pass_env: Sequence[str], exports: Mapping[str, str]) -> dict[str, str]:
    patterns = (*_ALLOWED, *pass_env)
    passed = {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, pattern) for pattern in patterns) and not name.startswith("WY_")
    }
    return without_credentials({**passed, **exports})


def for_container(variables: Mapping[str, str], folder: Path) -> dict[str, str]:
    """Without the host's paths. Certificates are copied into `folder`."""
    kept = {k: v for k, v in variables.items() if k not in ("SSL_CERT_DIR", "PATH")}
    return kept | copy_certificates(kept, folder, folder)


def copy_certificates(variables: Mapping[str, str], folder: Path, seen_as: Path) -> dict[str, str]:
    """Returns the variables that name the copies."""
    copies: dict[str, str] = {}
    moved = {}
    for name in CERTIFICATES:
        if os.path.isfile(bundle := variables.get(name, "")):
            if bundle not in copies:
                copies[bundle] = f"certificates-{len(copies)}.pem"
                shutil.copyfile(bundle, folder / copies[bundle])
            moved[name] = str(seen_as / copies[bundle])
    return moved
