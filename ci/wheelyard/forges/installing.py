"""How a CI job installs wheelyard: from where this copy came, and nothing that is not locked."""

import json
import re
from importlib.metadata import distribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

from wheelyard.errors import UsageError
from wheelyard.system import git, terminal
from wheelyard.system.masking import mask

LOCKS = Path(__file__).with_name("locked")
# -P, or a folder named pip in the checkout would run.
_PIP = "python -P -m pip install --quiet --no-deps"
_LOCKED = f"{_PIP} --no-compile --require-hashes --only-binary :all: -r"
LINES = (
    f'{_LOCKED} <(echo "$WHEELYARD_BUILDER")',
    f'{_PIP} --no-build-isolation "$WHEELYARD"',
    "package=$(python -P -c 'import wheelyard; print(*wheelyard.__path__)')",
    f'{_LOCKED} "$package/forges/locked/runtime.txt"',
)
"""For bash, with `requirement()` in WHEELYARD and `builder()` in WHEELYARD_BUILDER."""


def builder() -> list[str]:
    return re.sub(r" *\\\n *", " ", (LOCKS / "builder.txt").read_text("utf-8")).splitlines()


def requirement() -> str:
    """Its name on PyPI is not ours, so CI cannot use that."""
    if not (text := distribution("wheelyard").read_text("direct_url.json")):
        raise UsageError(
            "this copy of wheelyard does not record where it was installed from",
            "Install it from its repository, or from a wheel's path or URL.",
        )
    origin = json.loads(text)
    url, commit = origin["url"], origin.get("vcs_info", {}).get("commit_id")
    folder = Path(unquote(urlsplit(url).path))
    if "dir_info" in origin and (folder / ".git").exists() and (head := git.commit_of(folder)):
        remote = git.attempt(folder, "remote", "get-url", "origin").text or url
        # git's short form for SSH, user@host:path, is no URL.
        url = re.sub(r"^([\w.-]+@[\w.-]+):", r"ssh://\1/", remote)
        url, commit = Path(url).as_uri() if url.startswith("/") else url, head
    url = re.sub(r"^(https?://)[^/]*@", r"\1", url)
    address, _, query = url.partition("?")
    if query and mask(f"https://host/?{query}") != f"https://host/?{query}":
        terminal.warn(f"wheelyard came from {url}; the secret in that is left out of the pipeline")
        url = address
    if url.startswith("file:"):
        terminal.warn(
            f"wheelyard came from {url}; change that to a place that your CI can reach, in the "
            "pipeline's WHEELYARD variable"
        )
    if digest := origin.get("archive_info", {}).get("hashes", {}).get("sha256"):
        url += f"#sha256={digest}"
    return f"wheelyard @ git+{url}@{commit}" if commit else f"wheelyard @ {url}"
