"""The names and metadata that PyPI refuses, although installers would take them."""

import io
import posixpath
import re
import threading
from collections.abc import Iterator
from email.utils import parseaddr
from functools import cache
from pathlib import Path
from urllib.parse import urlsplit

from packaging.metadata import InvalidMetadata, Metadata, RawMetadata
from packaging.version import InvalidVersion, Version
from trove_classifiers import classifiers, deprecated_classifiers

from wheelyard.gate.facts import Package, Sdist, Wheel
from wheelyard.gate.fault import FIX_METADATA, Fault, Rule
from wheelyard.system.units import some_of
from wheelyard.wheel.name import escaped

RULES = {
    "pypi-file-name": Rule(
        "The name or the version is not normalised, or the name is too long.",
        "`wheelyard stamp` writes a clean copy of a wheel. Build an sdist with a current backend.",
    ),
    "pypi-platform": Rule(
        "PyPI does not take this platform tag.",
        "Repair a linux_* wheel. If PyPI has since added the tag, waive this rule.",
    ),
    "pypi-local-version": Rule(
        "The version has a `+local` part.",
        "If WY_LOCAL_VERSION added it, publish to a store only. If it names a commit, build from a "
        "clean, tagged one, or use `wheelyard stamp --nightly`.",
    ),
    "pypi-metadata": Rule("A metadata field is one that PyPI refuses.", FIX_METADATA),
    "pypi-direct-dependency": Rule("A dependency is a URL.", "Depend on a published version."),
    "pypi-classifier": Rule("A classifier is unknown, deprecated or private.", FIX_METADATA),
    "pypi-description": Rule(
        "The description does not render.", "Fix the markup, or declare its content type."
    ),
    "pypi-license-file": Rule(
        "A License-File is not in .dist-info/licenses, or not in the sdist.", FIX_METADATA
    ),
    "pypi-sdist-layout": Rule(
        "An sdist is not one folder of ordinary members.",
        "Build it with the project's backend, and do not pack it again with tar.",
    ),
    "pypi-obfuscated": Rule("A member is an obfuscator's output.", "Ship the source instead."),
}
_METADATA_VERSIONS = ("1.0", "1.1", "1.2", "2.1", "2.2", "2.3", "2.4", "2.5")
_LONGEST_NAME, _LONGEST_SUMMARY, _LONGEST_LABEL = 255, 512, 32
_JUDGED_ELSEWHERE = ("name", "version", "requires-dist", "requires-python", "metadata-version")
_WORD, _LABEL = r"[^\s\"(),.:;<>@\[\\\]]+", r"[^\W_]+(-+[^\W_]+)*"
_ADDRESS = re.compile(rf"{_WORD}(\.{_WORD})*@({_LABEL}\.)+{_LABEL}(?<!\d)")
_RESERVED_DOMAINS = (".arpa", ".invalid", ".local", ".localhost", ".onion", ".test")
# The calls with which PyArmor's and SourceDefender's output starts.
_OBFUSCATION = re.compile(
    rb"^__pyarmor__\(__name__, ?__file__|^-+ ?BEGIN (PYE|SOURCEDEFENDER) FILE", re.MULTILINE
)


def wants_text(member: str, data: bytes) -> bool:
    return member.endswith((".py", ".pye")) and bool(_OBFUSCATION.search(data, 0, 4096))


def package_faults(package: Package) -> Iterator[Fault]:
    if package.project != escaped(package.project):
        yield Fault("pypi-file-name", "", f"the name must start with {escaped(package.project)}-")
    if len(package.path.name) >= _LONGEST_NAME:
        yield Fault("pypi-file-name", "", f"the name has {len(package.path.name)} characters")
    if Version(package.version).local:
        yield Fault("pypi-local-version", "", f"PyPI refuses the local version {package.version}")
    if given := package.metadata:
        yield from _metadata_faults(given.data, given.fields, given.member)
    for member, data in package.texts.items():
        if wants_text(member, data):
            yield Fault("pypi-obfuscated", member, "PyPI refuses obfuscated code")


def wheel_faults(wheel: Wheel) -> Iterator[Fault]:
    for platform in wheel.name.platforms:
        if not _accepted_platforms().fullmatch(platform):
            yield Fault("pypi-platform", "", f"PyPI refuses the tag {platform}")
    found, expected = wheel.zip.dist_info, wheel.name.dist_info
    if found != expected and escaped(found) == escaped(expected):
        yield Fault("pypi-file-name", found, f"PyPI looks for exactly {expected}")
    yield from _license_faults(wheel, f"{found}/licenses")


def sdist_faults(sdist: Sdist) -> Iterator[Fault]:
    assert sdist.metadata
    try:
        version = str(Version(sdist.metadata.fields.get("version", "")))
    except InvalidVersion:
        version = sdist.version
    if version != sdist.version and Version(version) == Version(sdist.version):
        yield Fault("pypi-file-name", "", f"the name must end with -{version}.tar.gz")
    for member in sdist.tarball.sparse:
        yield Fault("pypi-sdist-layout", member, "it is a sparse file")
    tops = sorted({member.partition("/")[0] or "/" for member in sdist.members})
    if len(tops) > 1 or tops == ["."]:
        yield Fault("pypi-sdist-layout", "", f"its top level has {some_of(tops)}, not one folder")
    else:
        yield from _license_faults(sdist, tops[0])


@cache
def _accepted_platforms() -> re.Pattern[str]:
    return re.compile(Path(__file__).with_name("pypi-platforms.txt").read_text("utf-8"), re.VERBOSE)


def _metadata_faults(data: bytes, raw: RawMetadata, member: str) -> Iterator[Fault]:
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


def _license_faults(package: Package, folder: str) -> Iterator[Fault]:
    # twine does not send the field for older metadata.
    if package.metadata and package.metadata.fields.get("metadata_version", "") >= "2.4":
        for name in package.metadata.fields.get("license_files", ()):
            if (member := posixpath.join(folder, name)) not in package.members:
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
    for people in _texts(raw, "author_email") + _texts(raw, "maintainer_email"):
        yield from _address_problems(people)


def _address_problems(people: str) -> Iterator[str]:
    """PyPI's strict parser gives up on a list of people, and then nothing is checked."""
    address = parseaddr(people)[1]
    is_list = re.search(r"[,;]", re.sub(r'"[^"]*"|\([^)]*\)', "", people))
    if not address or people == "UNKNOWN" or is_list:
        return
    if not _ADDRESS.fullmatch(address):
        yield f"{address!r} is not a valid e-mail address"
    elif address.lower().endswith(_RESERVED_DOMAINS):
        yield f"{address!r} is in a reserved domain, to which no e-mail goes"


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
            _rendered[text] = (
                f"as reStructuredText: {messages.getvalue().strip()}" if failed else ""
            )
        return _rendered[text]
