"""The one retry policy: pauses that double, a server's own wish, and an end on Ctrl-C."""

import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeVar

from wheelyard.errors import InfraError
from wheelyard.system import process, terminal

if TYPE_CHECKING:
    from requests import Response
    from tenacity import RetryCallState

ATTEMPTS = 6
_LONGEST_WAIT_SECONDS = 900
_WAIT_WORTH_A_LINE_SECONDS = 10

Result = TypeVar("Result")


class Transient(InfraError):
    """A failure that another attempt may get past. `after` is the wait that a server asked for."""

    def __init__(self, message: str, hint: str = "", *, after: float | None = None) -> None:
        super().__init__(message, hint)
        self.after = after


def retrying(attempt: Callable[[], Result], *, pause: float, attempts: int = ATTEMPTS) -> Result:
    """Calls `attempt` until it raises no Transient. Out of attempts or patience, it raises that."""
    import tenacity

    def wait(state: "RetryCallState") -> float:
        error = state.outcome.exception() if state.outcome else None
        if isinstance(error, Transient) and error.after is not None:
            return error.after
        return pause * 2.0 ** (state.attempt_number - 1)

    def out_of_patience(state: "RetryCallState") -> bool:
        return state.attempt_number >= attempts or wait(state) > _LONGEST_WAIT_SECONDS

    policy = tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Transient),
        wait=wait,
        stop=out_of_patience,
        sleep=_sleep,
        reraise=True,
    )
    return policy(attempt)


def _sleep(seconds: float) -> None:
    if seconds >= _WAIT_WORTH_A_LINE_SECONDS:
        terminal.say(f"waiting {seconds:.0f} s before trying again")
    process.pause(seconds)


def is_transient(status: int) -> bool:
    return status in (408, 429) or status >= 500


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The wait that a Retry-After header asks for, in seconds or as a date."""
    from email.utils import mktime_tz, parsedate_tz

    asked = headers.get("Retry-After", "").strip()
    if asked.isdecimal():
        return float(asked)
    date = parsedate_tz(asked)
    return max(0.0, mktime_tz(date) - time.time()) if date else None


def rate_limit_wait(response: "Response", attempt: int) -> float | None:
    """The wait that a forge asks for, or None if it is not limiting us."""
    headers = response.headers
    if response.status_code not in (403, 429):
        return None
    if (asked := retry_after(headers)) is not None:
        return asked
    for prefix in ("X-RateLimit", "RateLimit"):
        if (
            headers.get(f"{prefix}-Remaining") == "0"
            and headers.get(f"{prefix}-Reset", "").isdigit()
        ):
            return max(1.0, float(headers[f"{prefix}-Reset"]) - time.time())
    if response.status_code == 429 or "rate limit" in response.text.lower():
        return 60.0 * 2.0**attempt
    return None
