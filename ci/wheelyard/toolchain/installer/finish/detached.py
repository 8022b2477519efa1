"""Makes Debian's programs run on any machine, by the loader and libraries unpacked with them."""

import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path


def detach(prefix: Path, programs: Iterable[Path], multiarch: str, *preloaded: str) -> None:
    """The prefix must hold patchelf."""
    folders = [prefix / f"usr/{multiarch}/lib", *prefix.glob(f"**/lib/{multiarch}")]
    loader = next(path for folder in folders for path in folder.glob("ld-linux*"))
    search = ":".join(str(folder) for folder in folders if folder.is_dir())
    # A copy, since it may be one of the programs.
    patchelf = prefix / "patchelf"
    patchelf.write_bytes((prefix / "usr/bin/patchelf").read_bytes())
    edits: list[Sequence[str | Path]] = [("--add-needed", name) for name in preloaded]
    edits += [("--set-interpreter", loader, "--force-rpath", "--set-rpath", search)]
    for program in {each.resolve() for each in programs if _has_loader(each)}:
        for edit in edits:
            subprocess.run([loader, "--library-path", search, patchelf, *edit, program], check=True)
    patchelf.unlink()


def _has_loader(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        start = stream.read(2048)
    return start.startswith(b"\x7fELF") and b"/ld-linux" in start
