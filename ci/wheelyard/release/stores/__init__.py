"""The kinds of store. Each is one file, named after its scheme, whose STORE is its class."""

from importlib import import_module

from wheelyard.config.settings import NetworkSettings
from wheelyard.errors import UsageError
from wheelyard.release.store import Store, StoreKind
from wheelyard.system.discovery import names_in

_FOLDER = "folder"


def schemes() -> list[str]:
    """A folder has none, and stands as ""."""
    return ["" if name == _FOLDER else name for name in names_in(__name__)]


def scheme_of(uri: str) -> str:
    scheme = uri.partition("://")[0] if "://" in uri else ""
    if scheme not in schemes():
        known = ", ".join(f"{each}://" for each in schemes() if each)
        raise UsageError(
            f"{uri} is no kind of store that wheelyard has", f"Use {known} or a folder."
        )
    return scheme


def kind_for(scheme: str) -> StoreKind:
    """Only the kind in use is imported: a cloud's client takes long to load."""
    kind: StoreKind = import_module(f"{__name__}.{scheme or _FOLDER}").STORE
    return kind


def open_store(uri: str, network: NetworkSettings) -> Store:
    return kind_for(scheme_of(uri))(uri, network)
