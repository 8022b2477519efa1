"""Puts a set's files in the final store: files, then manifests, then the links to them."""

from collections.abc import Sequence

from packaging.version import Version

from wheelyard.release import manifest as manifests
from wheelyard.release import withdrawal
from wheelyard.release.manifest import Manifest
from wheelyard.release.pages import index
from wheelyard.release.pages.catalogue import Folders
from wheelyard.release.shipment import Release, Shipment
from wheelyard.release.store import DOCUMENT, FIXED_FILE, Store, create, in_parallel, update
from wheelyard.system import documents


def shelve(store: Store, releases: Sequence[Release], listed: Folders) -> list[Manifest]:
    """Returns the manifests. A file that `prune` is deleting just now is left to it."""
    written = [_write_version(store, each) for each in releases]
    index.refresh(store, {each.name: [each.version] for each in releases}, listed)
    withdrawal.delete_with_sidecars(store, (path for _, paths in written for path in paths))
    return [manifest for manifest, _ in written]


def _write_version(store: Store, release: Release) -> tuple[Manifest, list[str]]:
    """Also returns the paths that we may have put back just after `prune` had deleted them."""
    folder, placed = release.folder, set[str]()
    manifest = empty = Manifest(documents.FORMAT, release.name, release.version)

    def merged(data: bytes | None) -> bytes:
        # The files are seen after the manifest is read, so whoever deletes one must change that.
        nonlocal manifest
        stored = empty if data is None else manifests.parse(data, store, folder)
        files = [each for each in release.files if each.artifact.name not in stored.withdrawing]
        manifest = stored.adding(each.published for each in files)
        attested = {each.artifact.name for each in stored.files if each.attested}
        in_parallel(lambda f: _place(store, folder, f, f.artifact.name in attested), files)
        placed.update(each.artifact.name for each in files)
        return documents.encode(manifest)

    while True:
        update(store, f"{folder}/{manifests.NAME}", merged, DOCUMENT)
        # With nothing new to write we would not notice a prune, which only nightlies meet.
        if not Version(release.version).is_devrelease or manifests.read(store, folder) == manifest:
            return manifest, [f"{folder}/{n}" for n in manifest.withdrawing if n in placed]


def _place(store: Store, folder: str, file: Shipment, is_attested: bool) -> None:
    name = f"{folder}/{file.artifact.name}"
    create(store, name, file.source, file.artifact)
    # The name has our bytes now, so a sidecar that no manifest vouches for may be replaced.
    if file.metadata:
        update(store, name + manifests.METADATA, lambda _: file.metadata, FIXED_FILE)
    if file.attestation and not is_attested:
        update(store, name + manifests.ATTESTATION, lambda _: file.attestation, FIXED_FILE)
