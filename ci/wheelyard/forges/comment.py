"""Shows a summary where reviewers look: in the job, and in one comment that is kept up to date."""

from wheelyard.forges import context
from wheelyard.forges.api import CommentApi, NotAllowed, Unclear
from wheelyard.report import markdown
from wheelyard.report.model import Summary
from wheelyard.system import terminal

_CREATE_ATTEMPTS = 3


def show_on_forge(summary: Summary, key: str, author: str = "") -> None:
    """`key` tells apart the comments of several workflows on one pull request."""
    if forge := context.current():
        forge.show_in_job(summary)
    if not forge or not (pull_request := forge.context().pull_request):
        terminal.say("this is not a pull or merge request, so there is no comment to write")
        return
    marker = f"<!-- wheelyard: {key} -->"
    try:
        terminal.say(_keep_up_to_date(forge.comment_api(pull_request), marker, author, summary))
    except NotAllowed as error:
        terminal.warn(f"cannot comment, as is usual for a fork: {error.message}")


def _keep_up_to_date(api: CommentApi, marker: str, author: str, summary: Summary) -> str:
    body = f"{marker}\n{markdown.as_markdown(summary)}"
    author = author or api.own_login()
    for attempts_left in reversed(range(_CREATE_ATTEMPTS)):
        # Anyone can paste the marker, so the author decides.
        own = (c for c in api.comments() if c.author == author and c.body.startswith(marker))
        if comment := next(own, None):
            if comment.body.strip() != body.strip():
                api.edit(comment, body)
            return "the comment is up to date"
        rows = (row for each in summary.comparisons for row in each.differences)
        if summary.is_green and not any(row.is_refused for row in rows):
            return "nothing failed, so no comment was made"
        try:
            api.create(body)
            break
        except Unclear:
            if not attempts_left:
                raise
    return "commented"
