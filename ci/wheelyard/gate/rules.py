"""Every rule of the gate, and how a fault becomes a finding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from wheelyard.errors import UsageError, suggest
from wheelyard.record.run import Finding, Severity
from wheelyard.system.masking import plain

PypiMode = Literal["error", "warning", "off"]


@dataclass(frozen=True)
class Rule:
    about: str
    fix: str
    severity: Severity = "error"


_REBUILD = "Build the wheel again, and do not edit it by hand."
_RESTAMP = "`wheelyard stamp` writes a clean copy."
_FIX_METADATA = "Correct it in pyproject.toml and build again."

RULES = {
    "size": Rule(
        "The file is larger than the limit.",
        "Strip or drop the largest members, or raise WY_MAX_WHEEL_SIZE.",
    ),
    "size-unpacked": Rule(
        "The members add up to more than the limit.",
        "Strip or drop the largest members, or raise WY_MAX_UNPACKED_SIZE.",
    ),
    "size-growth": Rule(
        "The file grew by more than `--max-growth`.", "Look at what grew, or allow more growth."
    ),
    "file-name": Rule(
        "The name is not that of a wheel, or disagrees with the metadata.",
        "Do not rename wheels by hand. Use `wheelyard stamp`.",
    ),
    "archive-damaged": Rule(
        "The file is no zip, is cut off, or has a damaged member.", "Build or download it again."
    ),
    "archive-limit": Rule(
        "The archive is past the limits of what wheelyard reads.", "Split the package."
    ),
    "archive-duplicate": Rule("Two members install to one path.", _REBUILD),
    "archive-path": Rule("A member would land outside the install folder.", _REBUILD),
    "archive-compression": Rule(
        "A member is encrypted, or neither stored nor deflated.", "Pack the wheel with deflate."
    ),
    "archive-headers": Rule("A member's two zip headers disagree.", _REBUILD),
    "dist-info": Rule(
        "There is not exactly one .dist-info, named for the wheel, with its three files.", _REBUILD
    ),
    "wheel-file": Rule("WHEEL has no Wheel-Version that installers support.", _REBUILD),
    "wheel-tags": Rule("WHEEL's tags or build disagree with the file name.", _RESTAMP, "warning"),
    "data-folder": Rule("A member of .data is in no known install scheme.", _REBUILD),
    "record-unreadable": Rule("RECORD is not valid CSV in UTF-8.", _REBUILD),
    "record-unlisted": Rule("A member is not in RECORD.", _REBUILD),
    "record-missing": Rule("RECORD lists a file that is not there.", _REBUILD),
    "record-hash": Rule("A member's hash is wrong, absent, or weaker than SHA-256.", _REBUILD),
    "record-size": Rule("A member's size differs from RECORD's.", _REBUILD),
    "metadata": Rule("Installers cannot use the name, version or requirements.", _FIX_METADATA),
    "entry-points": Rule("entry_points.txt is not strict INI with valid names.", _FIX_METADATA),
    "pypi-file-name": Rule("The name is not normalised, or is too long.", _RESTAMP),
    "pypi-platform": Rule(
        "PyPI does not take this platform tag.",
        "Repair a linux_* wheel to manylinux. If PyPI has since added the tag, waive this rule.",
    ),
    "pypi-local-version": Rule(
        "The version has a `+local` part.",
        "Build from a clean, tagged commit, or use `wheelyard stamp --nightly`.",
    ),
    "pypi-metadata": Rule("A metadata field is one that PyPI refuses.", _FIX_METADATA),
    "pypi-direct-dependency": Rule("A dependency is a URL.", "Depend on a published version."),
    "pypi-classifier": Rule("A classifier is unknown, deprecated or private.", _FIX_METADATA),
    "pypi-description": Rule(
        "The description does not render.", "Fix the markup, or declare its content type."
    ),
    "pypi-license-file": Rule("A License-File is not in .dist-info/licenses.", _FIX_METADATA),
    "pypi-zip-bomb": Rule(
        "Over 64 MiB unpacks from less than a fiftieth of that.",
        "Drop or generate the most repetitive members.",
    ),
    "pypi-zip-structure": Rule(
        "The zip has data descriptors, comments, stray bytes or bad names.", _RESTAMP
    ),
    "pypi-obfuscated": Rule("A member is an obfuscator's output.", "Ship the source instead."),
    "elf-machine": Rule(
        "A binary is for another architecture than the tag.",
        "Build with the target's compiler, and keep other binaries out of the wheel.",
    ),
    "elf-damaged": Rule("A shared library is not a valid ELF file.", _REBUILD),
    "elf-isa": Rule(
        "A binary needs more than the baseline x86-64 CPU.", "Drop -march from the global flags."
    ),
    "extension-suffix": Rule(
        "No Python that the tag admits would import this module.",
        "Remove stale build products, or correct the tag.",
    ),
    "symbol-version": Rule(
        "A binary needs a newer system library than the tag promises.",
        "Compile that file with wheelyard's toolchain, or use the manylinux_2_28 env.",
    ),
    "symbol-forbidden": Rule(
        "A binary uses a symbol that not every such system has.",
        "Avoid the symbol, or use the manylinux_2_28 env.",
    ),
    "library-missing": Rule(
        "A needed library is neither in the wheel nor on every such system.",
        "Add it to WY_NATIVE_PACKAGES to bundle it, or to WY_EXCLUDE_LIBRARIES if users have it.",
    ),
    "rpath": Rule(
        "A binary looks for libraries outside the install folder.",
        "Remove the entry with patchelf, or build with wheelyard, which does.",
        "warning",
    ),
    "page-alignment": Rule(
        "A binary cannot be mapped with the architecture's largest pages.",
        "Link with -Wl,-z,max-page-size=65536.",
    ),
    "abi3": Rule(
        "An abi3 module uses more than the stable ABI of its oldest Python.",
        "Define Py_LIMITED_API for that Python, or drop the abi3 tag.",
    ),
    "install": Rule(
        "The wheel and its dependencies cannot be installed together.", "Fix the requirements."
    ),
    "extra-unknown": Rule("A chosen extra does not exist.", "Correct the extra's name."),
    "import": Rule(
        "A top-level package fails to import from the new venv.",
        "Look for a file that was left out, or a dependency that is not declared.",
    ),
    "import-crash": Rule("An import kills the interpreter.", "Debug it in `wheelyard shell`."),
    "import-hang": Rule(
        "An import does not finish.", "Move the work out of the import, or raise WY_CHECK_TIMEOUT."
    ),
    "import-old-name": Rule(
        "A renamed wheel looks up its old name at import.",
        "Write the version into the package (WY_VERSION_FILES) in place of looking it up by name.",
    ),
    "extension-load": Rule(
        "An extension module's libraries or symbols do not resolve.",
        "Link the module to what it uses, with an RPATH from $ORIGIN.",
    ),
    "project-check": Rule(
        "One of the project's import statements or bats files fails.", "Fix the wheel or the check."
    ),
    "set-metadata": Rule(
        "Wheels of one version differ in name, Requires-Dist, extras or Requires-Python.",
        "Use environment markers in place of requirements computed at build time.",
    ),
    "set-duplicate-tag": Rule(
        "Two wheels of one version claim the same tag.",
        "Keep one, or tell variants apart with WY_LOCAL_VERSION.",
    ),
}


class Fault(NamedTuple):
    rule: str
    member: str
    message: str
    harmless: bool = False
    """Makes it a warning: nothing that users run is known to break."""


def require_known(waivers: Iterable[str], origin: str) -> None:
    for waiver in waivers:
        if (rule := waiver.partition(":")[0]) not in RULES:
            raise UsageError(f"{origin}: there is no rule named {rule!r}", suggest(rule, RULES))


def judge(
    file: str, faults: Iterable[Fault], waivers: Sequence[str], pypi: PypiMode = "error"
) -> list[Finding]:
    findings = []
    for fault in faults:
        rule = RULES[fault.rule]
        severity: Severity = "warning" if fault.harmless else rule.severity
        if fault.rule.startswith("pypi-"):
            if pypi == "off":
                continue
            severity = pypi
        if any(_waives(waiver, fault) for waiver in waivers):
            severity = "waived"
        findings.append(
            Finding(fault.rule, severity, file, plain(fault.member), plain(fault.message), rule.fix)
        )
    return findings


def _waives(waiver: str, fault: Fault) -> bool:
    rule, _, pattern = waiver.partition(":")
    return rule == fault.rule and fnmatchcase(fault.member, pattern or "*")


def errors(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


def describe(findings: Sequence[Finding], per_rule: int = 20) -> str:
    """Findings as text, with each rule's fix once."""
    lines = []
    for rule in dict.fromkeys(finding.rule for finding in findings):
        same = [finding for finding in findings if finding.rule == rule]
        for finding in same[:per_rule]:
            where = f"{finding.member}: " if finding.member else ""
            message = finding.message.replace("\n", "\n    ")
            lines.append(f"{finding.severity} [{rule}] {where}{message}")
        if len(same) > per_rule:
            lines.append(f"... and {len(same) - per_rule:,} more under [{rule}]")
        if any(finding.severity != "waived" for finding in same):
            lines.append(f"    fix: {same[0].fix}")
    return "\n".join(lines)
