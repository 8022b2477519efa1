"""The names and metadata that PyPI refuses, although installers would take them."""

import io
import re
import threading
from collections.abc import Container, Iterator
from email.utils import getaddresses
from urllib.parse import urlsplit

from packaging.metadata import InvalidMetadata, Metadata, RawMetadata
from packaging.version import Version
from trove_classifiers import classifiers, deprecated_classifiers

from wheelyard.gate.rules import Fault
from wheelyard.wheel.name import WheelName, escaped

_PLATFORMS = re.compile(
    r"any|win32|win_(amd64|arm64|ia64)|linux_armv[67]l"
    r"|manylinux(1|2010)_(x86_64|i686)"
    r"|manylinux2014_(x86_64|i686|aarch64|armv7l|ppc64|ppc64le|s390x)"
    r"|(many|musl)linux_\d+_\d+_(x86_64|i686|aarch64|armv7l|ppc64le|s390x|riscv64)"
    r"|manylinux_\d+_\d+_ppc64"
    r"|macosx_(10_\d+|(1[1-5]|26)_0)_(x86_64|arm64|universal2?|intel|i386|ppc(64)?|fat(3|64)?)"
    r"|ios_\d+_\d+_(arm64|x86_64)_(iphoneos|iphonesimulator)"
    r"|android_\d+_(armeabi_v7a|arm64_v8a|x86|x86_64)|pyemscripten_\d+_\d+_wasm32"
)
_METADATA_VERSIONS = ("1.0", "1.1", "1.2", "2.1", "2.2", "2.3", "2.4", "2.5")
_LONGEST_NAME, _LONGEST_SUMMARY, _LONGEST_LABEL = 255, 512, 32
_JUDGED_ELSEWHERE = ("name", "version", "requires-dist", "requires-python", "metadata-version")


def name_faults(name: WheelName) -> Iterator[Fault]:
    yield from project_faults(name.project, name.version)
    if len(str(name)) >= _LONGEST_NAME:
        yield Fault("pypi-file-name", "", f"the name has {len(str(name))} characters")
    for platform in name.platforms:
        if not _PLATFORMS.fullmatch(platform):
            yield Fault("pypi-platform", "", f"PyPI refuses the tag {platform}")


def project_faults(project: str, version: str) -> Iterator[Fault]:
    if project != escaped(project):
        yield Fault("pypi-file-name", "", f"the name must start with {escaped(project)}-")
    if Version(version).local:
        yield Fault("pypi-local-version", "", f"PyPI refuses the local version {version}")


def metadata_faults(data: bytes, raw: RawMetadata, member: str) -> Iterator[Fault]:
    for message in _field_problems(data, raw):
        yield Fault("pypi-metadata", member, message)
    for key in ("requires_dist", "provides_dist", "obsoletes_dist"):
        for requirement in _texts(raw, key):
            if "@" in requirement.partition(";")[0]:
                yield Fault("pypi-direct-dependency", member, requirement)
    for classifier in raw.get("classifiers", ()):
        if classifier not in classifiers:
            state = "deprecated" if classifier in deprecated_classifiers else "unknown to PyPI"
            yield Fault("pypi-classifier", member, f"{classifier!r} is {state}")
    if problem := _render_problem(raw):
        yield Fault("pypi-description", member, problem)


def license_faults(raw: RawMetadata, dist_info: str, members: Container[str]) -> Iterator[Fault]:
    # twine does not send the field for older metadata.
    if raw.get("metadata_version", "") >= "2.4":
        for name in raw.get("license_files", ()):
            if (member := f"{dist_info}/licenses/{name}") not in members:
                yield Fault("pypi-license-file", member, "License-File names it, but it is missing")


def _texts(raw: RawMetadata, key: str) -> list[str]:
    value = raw.get(key)
    return value if isinstance(value, list) else [value] if isinstance(value, str) else []


def _field_problems(data: bytes, raw: RawMetadata) -> Iterator[str]:
    version = raw.get("metadata_version", "")
    if version and version not in _METADATA_VERSIONS:
        yield f"PyPI does not take Metadata-Version {version}"
    try:
        Metadata.from_email(data)
    except ExceptionGroup as group:
        for error in group.exceptions:
            field = error.field if isinstance(error, InvalidMetadata) else ""
            unsent = field == "license-file" and version < "2.4"
            if field not in _JUDGED_ELSEWHERE and not unsent:
                yield str(error)
    if len(raw.get("summary", "")) > _LONGEST_SUMMARY:
        yield f"Summary is over {_LONGEST_SUMMARY} characters"
    if raw.get("license") and raw.get("license_expression"):
        yield "License and License-Expression cannot both be given"
    links = raw.get("project_urls", {})
    for label in links:
        if not 1 <= len(label) <= _LONGEST_LABEL:
            yield f"the Project-URL label {label!r} must have 1 to {_LONGEST_LABEL} characters"
    given = [
        u for u in _texts(raw, "home_page") + _texts(raw, "download_url") if u and u != "UNKNOWN"
    ]
    for url in (*links.values(), *given):
        if not _is_url(url):
            yield f"{url!r} is not a valid http(s) URL"
    people = _texts(raw, "author_email") + _texts(raw, "maintainer_email")
    for _, address in getaddresses([each for each in people if each and each != "UNKNOWN"]):
        if not re.fullmatch(r"[^@\s]+@[^@\s]+\.[^@\s]+", address):
            yield f"{address or people!r} is not a valid e-mail address"


def _is_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in ("http", "https") and bool(parts.hostname) and " " not in parts.netloc


def _render_problem(raw: RawMetadata) -> str:
    kind = raw.get("description_content_type", "text/x-rst").partition(";")[0].strip().lower()
    if kind != "text/x-rst" or not raw.get("description", "").strip():
        return ""
    return _rst_problem(raw["description"])


_rendered: dict[str, str] = {}
_rendering = threading.Lock()


def _rst_problem(text: str) -> str:
    """docutils is slow and keeps global state, and a run's wheels share one description."""
    with _rendering:
        if text not in _rendered:
            from readme_renderer import rst

            messages = io.StringIO()
            failed = rst.render(text, stream=messages) is None
            _rendered[text] = f"as reStructuredText: {messages.getvalue().strip()}" * failed
        return _rendered[text]
