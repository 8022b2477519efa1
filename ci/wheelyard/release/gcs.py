"""Until replay opens its store through release.stores."""

from wheelyard.config.settings import NetworkSettings
from wheelyard.release.store import Store
from wheelyard.release.stores import open_store


def GcsStore(uri: str, timeout: float, pause: float) -> Store:
    return open_store(uri, NetworkSettings(timeout, pause))
