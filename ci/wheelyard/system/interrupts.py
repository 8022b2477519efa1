"""Ctrl-C and SIGTERM. The handlers import nothing and take no lock, so any moment is safe."""

import os
import signal
import sys

INTERRUPTED = 130
CLEAN_UP_SECONDS = 2.4
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

received = False
alarm, _bell = os.pipe()
"""`alarm` can be read once a signal has been received, which wakes a thread that selects on it."""


def listen() -> None:
    for number in _SIGNALS:
        # `nohup` ignores SIGHUP on purpose.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)


def stop_listening() -> None:
    """While Python shuts down there is nothing left to clean up."""
    for number in _SIGNALS:
        if signal.getsignal(number) is _interrupt:
            signal.signal(number, lambda *_: os._exit(INTERRUPTED))


def _interrupt(*_: object) -> None:
    global received
    # A second signal must not cut the clean-up short.
    if received:
        return
    received = True
    os.write(_bell, b"!")
    # Python prints an exception that is raised inside a finaliser, and carries on.
    sys.unraisablehook = lambda _: None
    # What is unfinished by then, the watchdog or the next run clears.
    signal.signal(signal.SIGALRM, lambda *_: os._exit(INTERRUPTED))
    signal.setitimer(signal.ITIMER_REAL, CLEAN_UP_SECONDS)
    raise KeyboardInterrupt
