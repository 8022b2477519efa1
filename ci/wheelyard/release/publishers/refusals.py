"""An index's refusals, in plain words."""

from wheelyard.release.store import SECOND_BUILD

_MEANINGS = {
    "since been deleted": "This file name was used before, and PyPI never frees a name. "
    + SECOND_BUILD,
    "already exist": "The index has other bytes under this name, or these under another. "
    + SECOND_BUILD,
    "older than 14 days": "PyPI adds no files to a release after 14 days. Publish a new version.",
    "file too large": (
        "The file is over the project's limit. Shrink it, or ask PyPI to raise the limit."
    ),
    "project size too large": (
        "The project's quota is full. Delete old nightlies there, or ask for more."
    ),
    "digest supplied does not match": "The file was damaged on its way. Run the command again.",
    "invalid or non-existent authentication": (
        "The token is wrong or expired. Check TWINE_PASSWORD."
    ),
    "isn't allowed to upload": "The token is for another project, or its owner is no maintainer.",
    "temporarily disabled": "PyPI has paused uploads. Run the command again later.",
    "archived": "The project is archived. Unarchive it on the index first.",
    "two-factor": "The account needs two-factor authentication before it may upload.",
    "verified": "The account needs a verified e-mail address before it may upload.",
    "non-user identities cannot create": "Add a pending trusted publisher for exactly this name.",
    "is inactive": "The organisation that owns the project is inactive.",
    "too similar": "The name is too close to an existing project's. Choose another.",
    "isn't allowed": "PyPI does not allow this project name. Choose another.",
    "too many new projects": "PyPI limits new projects by the hour. Run the command again later.",
    "unsupported platform tag": "PyPI does not take this tag. `wheelyard check` says more.",
}


def meaning_of(text: str) -> str:
    lowered = " ".join(text.lower().replace("&#39;", "'").split())
    return next((meaning for words, meaning in _MEANINGS.items() if words in lowered), "")


def explain(status: int, text: str) -> str:
    if meaning := meaning_of(text):
        return meaning
    if status in (401, 403):
        return "The index did not accept the credentials. Check twine's variables."
    if status in (404, 405) or 300 <= status < 400:
        return "That is not the index's upload URL. Check the setting, and its last slash."
    return "`wheelyard check` applies PyPI's known rules to a file."
