"""RECORD, against the members."""

from collections import Counter
from collections.abc import Iterator

from wheelyard.gate.facts import Zip
from wheelyard.gate.fault import REBUILD, Fault, Rule
from wheelyard.wheel.archive import is_folder
from wheelyard.wheel.metadata import SIGNATURES, is_verifiable

RULES = {
    "record-unreadable": Rule("RECORD is not valid CSV in UTF-8.", REBUILD),
    "record-unlisted": Rule("A member is not in RECORD.", REBUILD),
    "record-missing": Rule("RECORD lists a file that is not there.", REBUILD),
    "record-duplicate": Rule("RECORD has several rows for one file.", REBUILD),
    "record-hash": Rule("A member's hash is wrong, absent, or weaker than SHA-256.", REBUILD),
    "record-size": Rule("A member's size differs from RECORD's.", REBUILD),
}


def zip_faults(zipped: Zip) -> Iterator[Fault]:
    if zipped.record_problem:
        yield Fault("record-unreadable", f"{zipped.dist_info}/RECORD", zipped.record_problem)
    if zipped.record is None:
        return
    for name, count in Counter(row[0] for row in zipped.record).items():
        if count > 1:
            yield Fault("record-duplicate", name, f"RECORD lists it {count} times")
    rows = {name: (digest, size) for name, digest, size in zipped.record}
    members = zipped.archive.by_name
    exempt = {f"{zipped.dist_info}/{name}" for name in ("RECORD", *SIGNATURES)}
    for name, member in members.items():
        if is_folder(member) or name in exempt:
            continue
        if name not in rows:
            yield Fault("record-unlisted", name, "RECORD does not list it")
            continue
        digest, size = rows[name]
        if not is_verifiable(digest):
            yield Fault("record-hash", name, f"RECORD has no SHA-256 or stronger: {digest!r}")
        if size and size != str(member.file_size):
            yield Fault("record-size", name, f"it has {member.file_size} bytes; RECORD says {size}")
    for name in rows:
        if name not in members and name not in exempt and not name.endswith("/"):
            yield Fault("record-missing", name, "RECORD lists it, but the wheel does not have it")
    for name in sorted(zipped.scan.wrong_hashes):
        yield Fault("record-hash", name, "its content does not match the hash in RECORD")
