"""Runs each of one cargo's calls of rustc in a fork, which spares a start of Python for each crate.

The caller is a shell script. It sends its process id and how many arguments it has down a pipe
that cargo holds, and waits for a line on a named pipe. The fork takes over its arguments,
variables, folder and output.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    Work = Callable[[list[str]], object]


def start(work: Work, answers: str) -> str:
    """Returns the path to call, or "". The server ends with this process and what it starts."""
    if may_have_a_wrapper():
        return ""
    incoming, outgoing = os.pipe()
    if between := os.fork():
        os.waitpid(between, 0)
        os.close(incoming)
        os.set_inheritable(outgoing, True)
        return f"/proc/{os.getpid()}/fd/{outgoing}"
    try:
        os.close(outgoing)
        # A grandchild, since the program of `cargo run` may wait for all its children.
        if not os.fork():
            serve(incoming, work, answers)
    finally:
        os._exit(0)


def may_have_a_wrapper() -> bool:
    """A wrapper of rustc can set limits or hide files, and a fork would escape that."""
    told = [*sys.argv, *(name for name, value in os.environ.items() if value and "RUSTC" in name)]
    folders = os.getcwd().split("/")
    for depth in range(1, len(folders) + 1):
        for name in ("config", "config.toml"):
            if os.path.isfile(path := "/".join([*folders[:depth], ".cargo", name])):
                told += listed(path)
    return any("wrapper" in each.lower() for each in told)


def serve(incoming: int, work: Work, answers: str) -> None:
    # Whoever reads cargo's output must not wait for this process too.
    write_to(os.devnull, os.devnull)
    # Once here, and not in each fork.
    import contextlib  # noqa: F401
    import subprocess  # noqa: F401

    forks: list[int] = []
    with open(incoming, encoding="ascii") as calls:
        for caller, count in map(str.split, calls):
            try:
                fork = os.fork()
            except OSError:
                # A caller fails if its pipe closes without a line.
                open(answers + caller, "wb").close()
                continue
            if not fork:
                calls.close()
                with open(answers + caller, "w", encoding="ascii") as reply:
                    os.unlink(reply.name)
                    print(in_place_of(f"/proc/{caller}", int(count), work), file=reply)
                return
            forks = [each for each in (*forks, fork) if not os.waitpid(each, os.WNOHANG)[0]]


def in_place_of(caller: str, count: int, work: Work) -> object:
    try:
        write_to(f"{caller}/fd/1", f"{caller}/fd/2")
        os.chdir(f"{caller}/cwd")
        os.environ.clear()
        os.environ.update(each.partition("=")[::2] for each in listed(f"{caller}/environ"))
        # Before them stand the shell, its script, and any emulator that runs the shell.
        return work(listed(f"{caller}/cmdline")[-count:])
    except Exception as error:
        print(f"wheelyard: rustc could not be run: {error}", file=sys.stderr)
        return 1
    finally:
        sys.stderr.flush()


def write_to(output: str, errors: str) -> None:
    for number, path in enumerate((output, errors), 1):
        with open(path, "ab") as stream:
            os.dup2(stream.fileno(), number)


def listed(path: str) -> list[str]:
    with open(path, "rb") as stream:
        return os.fsdecode(stream.read()).removesuffix("\0").split("\0")
