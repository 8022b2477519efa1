"""Shows a summary where reviewers look: one comment, the step summary, and annotations."""

import os
from pathlib import Path

from wheelyard.forges.api import Forge, NotAllowed, Unclear, forge_for
from wheelyard.record.run import CiContext
from wheelyard.report import markdown
from wheelyard.report.model import Summary
from wheelyard.system import terminal
from wheelyard.system.masking import inert
from wheelyard.system.units import counted

_ANNOTATIONS = 10
_ANNOTATION_LENGTH = 3000
_CREATE_ATTEMPTS = 3


def show_on_forge(summary: Summary, ci: CiContext, key: str, author: str = "") -> None:
    """`key` tells apart the comments of several workflows on one pull request."""
    if ci.system == "github":
        for line in annotations(summary):
            terminal.ci_command(line)
    if name := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(name).open("ab") as stream:
            room = markdown.STEP_SUMMARY_LIMIT - stream.tell()
            stream.write(b"\n" * bool(stream.tell()) + markdown.as_markdown(summary, room).encode())
    if not ci.pull_request:
        terminal.say("this is not a pull or merge request, so there is no comment to write")
        return
    marker = f"<!-- wheelyard: {key} -->"
    try:
        terminal.say(_keep_up_to_date(forge_for(ci), marker, author, summary))
    except NotAllowed as error:
        terminal.warn(f"cannot comment, as is usual for a fork: {error.message}")


def _keep_up_to_date(forge: Forge, marker: str, author: str, summary: Summary) -> str:
    body = f"{marker}\n{markdown.as_markdown(summary)}"
    author = author or forge.own_login()
    for attempts_left in reversed(range(_CREATE_ATTEMPTS)):
        # Anyone can paste the marker, so the author decides.
        own = (c for c in forge.comments() if c.author == author and c.body.startswith(marker))
        if comment := next(own, None):
            if comment.body.strip() != body.strip():
                forge.edit(comment, body)
            return "the comment is up to date"
        if summary.is_green:
            return "nothing failed, so no comment was made"
        try:
            forge.create(body)
            break
        except Unclear:
            if not attempts_left:
                raise
    return "commented"


def annotations(summary: Summary) -> list[str]:
    def escaped(text: str, more: str = "") -> str:
        return "".join(f"%{ord(c):02X}" if c in f"%\r\n{more}" else c for c in inert(text))

    lines = []
    for group in summary.groups[:_ANNOTATIONS]:
        properties = {"file": group.file, "line": str(group.line or "")} if group.file else {}
        properties["title"] = f"{counted(len(group.failures), 'failure')}: {group.cause[:150]}"
        listed = ",".join(
            f"{key}={escaped(value, ':,')}" for key, value in properties.items() if value
        )
        message = "\n".join(
            filter(None, (group.excerpt[:_ANNOTATION_LENGTH], group.reproduce[:500]))
        )
        lines.append(f"::error {listed}::{escaped(message or group.cause)}")
    return lines
