"""The part of the caller's environment that project code may see."""

import os
import shutil
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from wheelyard.config.settings import Config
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
_PIP_TO_UV = {
    "PIP_INDEX_URL": "UV_INDEX_URL",
    "PIP_EXTRA_INDEX_URL": "UV_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST": "UV_INSECURE_HOST",
    "PIP_CERT": "SSL_CERT_FILE",
    "REQUESTS_CA_BUNDLE": "SSL_CERT_FILE",
}


def visible_environment(config: Config, container_folder: Path | None) -> dict[str, str]:
    """For a container, certificates are copied into `container_folder`."""
    patterns = (*_ALLOWED, *config.settings.pass_env)
    passed = {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, pattern) for pattern in patterns) and not name.startswith("WY_")
    }
    passed = without_credentials({**passed, **config.exports})
    for ours, theirs in _PIP_TO_UV.items():
        if passed.get(ours):
            passed.setdefault(theirs, passed[ours])
    if links := passed.get("PIP_FIND_LINKS", "").split():
        # pip passes over a folder that is not there. uv would fail.
        usable = [e for e in links if "://" in e or (not container_folder and os.path.exists(e))]
        if usable:
            passed.setdefault("UV_FIND_LINKS", ",".join(usable))
    if container_folder:
        passed.pop("SSL_CERT_DIR", None)
        passed.pop("PATH", None)
        passed |= copy_certificates(passed, container_folder, container_folder)
    return passed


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
