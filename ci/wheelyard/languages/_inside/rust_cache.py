"""The cargo and rustc that builds see. They keep each compiled crate under a hash of its inputs.

Cargo goes by file times, so its own folder is never kept. It starts from nothing and runs every
build script, and only rustc's work is spared. A line that fills in FACTS is added to this file.
It imports as little as it can, since every crate waits for it.
"""

from __future__ import annotations

import fcntl
import hashlib
import marshal
import mmap
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

FACTS: dict[str, Any] = {}
TREE, SERVER = "WHEELYARD_RUST_TREE", "WHEELYARD_RUST_SERVER"
# Marks where the work folder stood. The second has the length of the padded form in an RPATH.
WORK, PADDED = "\0WORK\0", b"\0wheelyard's work folder"
# These differ between runs, and say how to work and not what to make.
PASSING = (
    *("CARGO_MAKEFLAGS", "CARGO_BUILD_JOBS", "CARGO_HTTP_", "CARGO_NET_", "CARGO_REGISTR"),
    *("CARGO_TERM_", "CARGO_TARGET_", "CARGO_PRIMARY_PACKAGE", "CCACHE_", "UV_", "PIP_", "PATH"),
    *("WY_JOBS", "CMAKE_BUILD_PARALLEL_LEVEL", "MAKEFLAGS", "MATURIN_PEP517_", "OLDPWD", "SHLVL"),
    SERVER,
)
WITH_VALUE = ("-C", "-L", "-l", "--extern", "--out-dir", "--crate-name", "--crate-type", "--target")
# Each of these holds a hash of cargo's, which can depend on where the project lies.
CARGOS_NAMES = ("-Cmetadata=", "-Cextra-filename=", "--extern=", "-L", "--out-dir=", "-Clinker=")
LAYOUT = ("--error-format", "--json", "--diagnostic-width", "--color", "--remap-path-prefix")
MARSHAL_VERSION = 2


def main(start_server: Callable[[Callable[[list[str]], int | None], str], str]) -> None:
    program, *arguments = sys.argv[1:]
    if program == "cargo":
        os.environ[SERVER] = start_server(rustc, FACTS["answers"])
        prepare_for_cargo()
    status = rustc(arguments) if program == "rustc" else None
    if status is None:
        os.execv(real := f"{FACTS['bin']}/{program}", [real, *arguments])
    sys.stderr.flush()
    # Spares the time that Python takes to clear up.
    os._exit(status)


def prepare_for_cargo() -> None:
    work = FACTS["work"]
    os.makedirs(FACTS["cache"], exist_ok=True)
    os.environ[TREE] = digest(tree(f"{work}/src"))
    # PyO3 compiles the interpreter's path into a crate that all its others depend on.
    if (python := os.environ.get("PYO3_PYTHON", "")).startswith(f"{work}/"):
        os.environ["PYO3_PYTHON"] = steady_link() + python[len(work) :]


def steady_link() -> str:
    """A link to the work folder with the same name in every run. It is ours until cargo ends."""
    number = 0
    while True:
        link = f"{FACTS['cache']}/work-{FACTS['python']}-{number}"
        guard = os.open(f"{link}.lock", os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(guard, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            number += 1
            continue
        os.set_inheritable(guard, True)
        if os.path.lexists(link):
            os.unlink(link)
        os.symlink(FACTS["work"], link)
        return link


def tree(top: str) -> Iterator[str]:
    for folder, children, files in os.walk(top):
        if "CACHEDIR.TAG" in files:
            children.clear()
            continue
        children[:] = sorted(set(children) - {".git", "__pycache__"})
        for path in (f"{folder}/{name}" for name in sorted(files) if name != ".git"):
            yield path[len(top) :] + content(path)


def digest(parts: Iterable[str]) -> str:
    return hashed(os.fsencode("\n\0".join(parts)))


def hashed(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()


def read(path: str) -> bytes:
    with open(path, "rb") as stream:
        return stream.read()


def write_anew(path: str, mode: int, data: bytes | memoryview) -> None:
    # Cargo makes hard links to these.
    if os.path.lexists(path):
        os.unlink(path)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as stream:
        stream.write(data)


def content(path: str) -> str:
    return hashed(unpadded(read(path))) if os.path.isfile(path) else "absent"


def note_content(path: str, known: str) -> None:
    """Crates are large, and each that uses one would otherwise read it again."""
    with open(f"{path}.content", "wb") as stream:
        stream.write(known.encode() + stamp(path))


def crate_content(path: str) -> str:
    try:
        note, ending = read(f"{path}.content"), stamp(path)
    except OSError:
        return content(path)
    return note[: -len(ending)].decode() if note.endswith(ending) else content(path)


def stamp(path: str) -> bytes:
    about = os.stat(path)
    return b" %d %d %d" % (about.st_ino, about.st_size, about.st_mtime_ns)


def paddings() -> tuple[bytes, bytes]:
    here = os.fsencode(FACTS["padded"])
    return here, PADDED.ljust(len(here), b"\0")


def unpadded(data: bytes) -> bytes:
    return data.replace(*paddings())


def anywhere(text: str) -> str:
    return text.replace(FACTS["work"], WORK)


def here(text: str) -> str:
    return text.replace(WORK, FACTS["work"])


def joined(arguments: list[str]) -> list[str]:
    """Each option that we look at as one word, with its value."""
    if len(arguments) == 1 and arguments[0].startswith("@"):
        arguments = os.fsdecode(read(arguments[0][1:])).splitlines()
    words, rest = [], iter(arguments)
    for word in rest:
        if word in WITH_VALUE:
            word += ("=" if word.startswith("--") else "") + next(rest, "")
        words.append(word)
    return words


def values(words: list[str], option: str) -> list[str]:
    return [word[len(option) :] for word in words if word.startswith(option)]


def adjusted(words: list[str]) -> list[str]:
    """Makes what rustc writes the same wherever it runs, and fit for a wheel."""
    native = [word for word in words if word.replace("_", "-") == "-Ctarget-cpu=native"]
    if native and not FACTS["for_this_cpu"]:
        why = "the wheel must run on other CPUs than this one"
        print(f"wheelyard: -C target-cpu=native is left out: {why}", file=sys.stderr)
        words = [word for word in words if word not in native]
    folder = os.environ.get("CARGO_MANIFEST_DIR", "")
    moves = {FACTS["work"]: "/build", FACTS["home"]: "/cargo"}
    if folder.startswith(f"{FACTS['home']}/registry/"):
        # Its name tells which mirror the crate came from.
        moves[os.path.dirname(folder)] = "/cargo/registry"
    if FACTS["debug_symbols"]:
        words = [*words, "-Cdebuginfo=2", "-Cstrip=none"]
    if "-musl" in "".join(values(words, "--target=")):
        words = ["-Ctarget-feature=-crt-static", *words]
    names = [folder, *(word for word in words if not word.startswith(CARGOS_NAMES + LAYOUT))]
    for old in reversed(moves):
        names = [name.replace(old, moves[old]) for name in names]
    return [
        *(word for word in words if not word.startswith("-Cmetadata=")),
        f"-Cmetadata={digest(names)[:16]}",
        *(f"--remap-path-prefix={old}={new}" for old, new in moves.items()),
    ]


def rustc(arguments: list[str]) -> int | None:
    """The exit status, or None for a call that makes no crate and is left to the real rustc."""
    words = joined(arguments)
    if not values(words, "--out-dir=") or "dep-info" not in "".join(values(words, "--emit=")):
        return None
    crate = Crate(adjusted(words))
    crate.note_needs()
    if not crate.can_be_kept():
        return crate.compile()[0]
    key = digest(map(anywhere, crate.inputs()))
    os.makedirs(folder := f"{FACTS['cache']}/{key}", exist_ok=True)
    # A target that wants a crate which another is compiling waits, and then finds it here.
    with open(f"{folder}/.lock", "w") as guard:
        fcntl.flock(guard, fcntl.LOCK_EX)
        if any(crate.restore(f"{folder}/{name}") for name in os.listdir(folder) if "." not in name):
            crate.log("hit")
            return 0
        status, said = crate.compile()
        if status == 0:
            crate.keep(folder, said)
        return status


class Crate:
    def __init__(self, words: list[str]) -> None:
        self.words = words
        self.out = values(words, "--out-dir=")[-1]
        self.stem = "".join(values(words, "--crate-name=") + values(words, "-Cextra-filename="))
        self.externs = [each.partition("=")[2] for each in values(words, "--extern=")]
        self.folder = os.environ.get("CARGO_MANIFEST_DIR", "")
        is_vendored = os.path.exists(f"{self.folder}/.cargo-checksum.json")
        self.is_dependency = is_vendored or self.folder.startswith(f"{FACTS['home']}/")

    def can_be_kept(self) -> bool:
        is_ours = self.folder.startswith(f"{FACTS['work']}/src") and TREE in os.environ
        more_files = ("-Cincremental", "-Csplit-debuginfo=packed", "-Csplit-debuginfo=unpacked")
        return (self.is_dependency or is_ours) and not any(
            word.startswith(more_files) or word.endswith("cpu=native") for word in self.words
        )

    def note_needs(self) -> None:
        with open(f"{self.out}/{self.stem}.needs", "wb") as stream:
            stream.write(os.fsencode("\n".join(self.externs)))

    def linked_crates(self) -> list[str]:
        """With those that come by way of another. rustc may have been given only their metadata."""
        found = [each for each in self.externs if each]
        for path in found:
            folder, name = os.path.split(path)
            if os.path.exists(note := f"{folder}/{name[3:].rpartition('.')[0]}.needs"):
                needs = os.fsdecode(read(note)).replace(".rmeta", ".rlib").splitlines()
                found += [each for each in needs if each and each not in found]
        return found

    def inputs(self) -> Iterator[str]:
        """All that is known before rustc has said which sources it read."""
        yield from (FACTS["identity"], os.getcwd())
        yield from (word for word in self.words if not word.startswith("--diagnostic-width"))
        # A procedural macro can read any file or variable without rustc's knowing. So the
        # project's own crates depend on them all, and others on what cargo gives them.
        for name, value in sorted(os.environ.items()):
            is_seen = not self.is_dependency or name.startswith(("CARGO_", "RUST"))
            if is_seen and not name.startswith(PASSING):
                yield f"{name}={value}"
        searched = [
            each.split("=", 1)[-1]
            for each in values(self.words, "-L")
            if not each.startswith("dependency=")
        ]
        if set(values(self.words, "--crate-type=")) in ({"lib"}, {"rlib"}):
            yield from map(crate_content, self.externs)
            searched = searched if values(self.words, "-l") else []
        else:
            yield FACTS["linker"]
            yield from map(crate_content, self.linked_crates())
            searched += FACTS["libraries"]
        # Version scripts, objects, profiles and the like.
        for option in values(self.words, "-C") + values(self.words, "-Z"):
            for part in option.replace(",", " ").replace("=", " ").split()[1:]:
                path = part[2:] if part.startswith(("-L", "-T")) else part.lstrip("@")
                if os.path.isdir(path):
                    searched.append(path)
                elif not option.startswith("linker="):
                    yield content(path)
        for folder in searched:
            if os.path.isdir(folder) and not folder.startswith(tuple(FACTS["known"])):
                for name in sorted(os.listdir(folder)):
                    if name.startswith("lib") or name.endswith((".a", ".so", ".x", ".ld")):
                        yield name + content(f"{folder}/{name}")

    def compile(self) -> tuple[int, str]:
        import subprocess

        self.log("miss")
        # One byte in the pipe is one core, shared by all targets. rustc takes more for its threads.
        slots = os.open(FACTS["slots"], os.O_RDWR)
        os.read(slots, 1)
        try:
            with open(listed := f"{self.out}/{self.stem}.arguments", "wb") as stream:
                stream.write(os.fsencode("\n".join(self.words)))
            has_lines = any("\n" in word for word in self.words)
            env = {**os.environ, "CARGO_MAKEFLAGS": f"-j --jobserver-auth={slots},{slots}"}
            argv = [f"{FACTS['bin']}/rustc", *(self.words if has_lines else [f"@{listed}"])]
            said = b""
            with subprocess.Popen(argv, env=env, pass_fds=[slots], stderr=subprocess.PIPE) as child:
                # Cargo starts the next crate as soon as it hears that the metadata is there.
                for line in child.stderr or ():
                    said += line
                    sys.stderr.buffer.write(line)
                    sys.stderr.flush()
        finally:
            os.write(slots, b"+")
        status = child.returncode
        return 128 - status if status < 0 else status, os.fsdecode(said)

    def keep(self, folder: str, said: str) -> None:
        from contextlib import suppress

        listing = os.fsdecode(read(own := f"{self.out}/{self.stem}.d"))
        lines = listing.splitlines()
        names = [line[10:].partition("=")[0] for line in lines if line.startswith("# env-dep:")]
        rules = [line.replace("\\ ", " ") for line in lines if line and not line.startswith("#")]
        sources = [rule[:-1] for rule in rules if rule.endswith(":")]
        made = {rule.partition(": ")[0] for rule in rules if not rule.endswith(":")} - {own}
        bodies, outputs = [], {}
        for path in made:
            bodies.append(data := unpadded(original := read(path)))
            note_content(path, known := hashed(data))
            mode = os.stat(path).st_mode & 0o777
            outputs[anywhere(path)] = mode, len(data), known, data != original
        work = os.fsencode(FACTS["work"])
        # What has the work folder compiled into it is of no use to another build.
        if (
            any(work in data for data in bodies)
            or any(work in read(path) for path in sources if os.path.isfile(path))
            or any(
                FACTS["work"] in os.environ.get(name, "") and not only_includes(name, sources)
                for name in names
            )
        ):
            return
        sources = list(map(anywhere, sources))
        now = state(sources, names)
        index = marshal.dumps((outputs, anywhere(listing), anywhere(said)), MARSHAL_VERSION)
        head = marshal.dumps((sources, names, now, index, hashed(index)), MARSHAL_VERSION)
        # A full disk, or a folder that was trimmed meanwhile, only costs the next run time.
        with suppress(OSError):
            with open(f"{folder}/.partial", "wb") as stream:
                stream.writelines([head, *bodies])
            os.replace(f"{folder}/.partial", f"{folder}/{now}")

    def restore(self, entry: str) -> bool:
        """After a failure halfway, rustc writes over what was restored."""
        try:
            with open(entry, "rb") as stream:
                sources, names, then, index, check = marshal.load(stream)
                if state(sources, names) != then or hashed(index) != check:
                    return False
                # The cache is trimmed by these times.
                os.utime(entry)
                whole = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
                rest = memoryview(whole)[stream.tell() :]
            outputs, listing, said = marshal.loads(index)
            ours, mark = paddings()
            for path, (mode, size, known, is_padded) in outputs.items():
                data, rest = rest[:size], rest[size:]
                if hashed(data) != known:
                    return False
                write_anew(here(path), mode, bytes(data).replace(mark, ours) if is_padded else data)
                note_content(here(path), known)
            write_anew(f"{self.out}/{self.stem}.d", 0o644, os.fsencode(here(listing)))
        except (OSError, EOFError, ValueError, TypeError):
            return False
        sys.stderr.buffer.write(os.fsencode(here(said)))
        return True

    def log(self, outcome: str) -> None:
        name, version = (os.environ.get(f"CARGO_PKG_{key}") for key in ("NAME", "VERSION"))
        with open(FACTS["log"], "a", encoding="utf-8") as stream:
            stream.write(f"{outcome} {name} {version}\n")


def state(sources: list[str], names: list[str]) -> str:
    variables = (anywhere(os.environ.get(name, "\0")) for name in names)
    return digest([*sources, *names, *map(content, map(here, sources)), *variables])


def only_includes(name: str, sources: list[str]) -> bool:
    """Whether the variable only leads to files that are included, which leaves no trace of it."""
    import re

    text = b"\n".join(read(path) for path in sources if os.path.isfile(path))
    text = re.sub(rb"(?m)^\s*//.*", b"", text)
    use = rb'env!\s*\(\s*"%s"' % re.escape(name.encode())
    included = rb"\binclude(?:_str|_bytes)?!\s*[({]\s*(?:\w*::)*concat!\s*\(\s*(?:\w*::)*" + use
    return len(re.findall(use, text)) == len(re.findall(included, text)) > 0
