"""C and C++: the compiler wrapper, binutils and pkg-config."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from wheelyard.languages import Options
from wheelyard.system.files import short_hash
from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.layout import Toolchain

_WRAPPER = Path(__file__).with_name("c_compiler.sh")
_PYTHONS_HEADERS = Path(__file__).with_name("python_headers.txt").read_text("utf-8")
"""All that lies in the include folder of any CPython from 3.10 to 3.15."""
_BINUTILS = (
    *("addr2line", "ar", "as", "c++filt", "cpp", "gcc-ar", "gcc-nm", "gcc-ranlib", "gcov", "ld"),
    *("nm", "objcopy", "objdump", "ranlib", "readelf", "size", "strings", "strip"),
)
_PADDED_LENGTH = 200
# At 512 MiB, and not 128. Heavy C++ compiles about a tenth faster, to the same bytes.
_COLLECT_GARBAGE_LATER = "--param=ggc-min-heapsize=524288"
FOR_GCCS_PREPROCESSOR = ("-fno-canonical-system-headers",)


def contribution(toolchain: Toolchain, options: Options) -> Contribution:
    programs: dict[str, Path | str] = {}
    first = [*first_flags(toolchain), _COLLECT_GARBAGE_LATER]
    for real, alias in (("gcc", "cc"), ("g++", "c++")):
        programs[real] = programs[alias] = wrapper(real, toolchain, options, first)
    search = [f"{folder}/pkgconfig" for folder in _linked_folders(toolchain)]
    search += [f"{prefix}/share/pkgconfig" for prefix in toolchain.library_prefixes]
    for_build = toolchain.for_build_machine().bin
    variables = {
        "CC": f"{toolchain.bin}/gcc",
        "CXX": f"{toolchain.bin}/g++",
        "CC_FOR_BUILD": f"{for_build}/gcc",
        "CXX_FOR_BUILD": f"{for_build}/g++",
        "WY_PREFIX": str(toolchain.user_prefix),
        "WY_PYTHON_INCLUDE": str(toolchain.python.include),
        "WY_EXT_SUFFIX": toolchain.python.extension_suffix,
    }
    if toolchain.native:
        variables["WY_NATIVE_PREFIX"] = str(toolchain.native)
    if not (stem := toolchain.compiler.stem):
        return Contribution(programs, variables=variables | {"PKG_CONFIG_PATH": ":".join(search)})
    programs |= {name: Path(f"{stem}-{name}") for name in _BINUTILS}
    # Its wrapper script would add the machine's own search path.
    programs["pkg-config"] = toolchain.tools / "bin/pkg-config.bin"
    variables |= {name.upper(): f"{toolchain.bin}/{name}" for name in ("ar", "ranlib", "strip")}
    variables["PKG_CONFIG"] = f"{toolchain.bin}/pkg-config"
    variables["PKG_CONFIG_LIBDIR"] = ":".join(search)
    return Contribution(programs, variables=variables)


def first_flags(toolchain: Toolchain) -> list[str]:
    """These can be overridden. Setting CFLAGS would otherwise drop optimisation."""
    flags = ["-O2", "-ffunction-sections", "-fdata-sections"]
    flags += [f"-ffile-prefix-map={toolchain.work}=/build"]
    # An assembly file that does not mention the stack would make it executable.
    flags += ["-Wa,--noexecstack"]
    if sysroot := toolchain.compiler.sysroot:
        flags += ["-no-canonical-prefixes", *FOR_GCCS_PREPROCESSOR, f"--sysroot={sysroot}"]
    for prefix in toolchain.searched_prefixes:
        flags += ["-isystem", f"{prefix}/include"]
    return [*flags, *toolchain.compiler.libc_flags]


def link_flags(toolchain: Toolchain, options: Options) -> list[str]:
    flags = ["-Wl,--gc-sections", *([] if options.debug_symbols else ["-s"])]
    flags += toolchain.compiler.link_flags
    if (page := toolchain.platform.cpu.largest_page) > 2**12:
        flags += [f"-Wl,-z,max-page-size={page}"]
    for folder in _linked_folders(toolchain):
        flags += [f"-L{folder}", f"-Wl,-rpath-link,{folder}"]
    return flags


def _linked_folders(toolchain: Toolchain) -> list[Path]:
    return [*toolchain.library_folders, *([toolchain.system / "lib"] if toolchain.system else [])]


def padded(work: Path) -> str:
    """The work folder in an RPATH. At one length, repair can blank it to the same bytes."""
    return str(work).ljust(_PADDED_LENGTH, "/")


def path_moves(toolchain: Toolchain) -> dict[Path, Path]:
    """Makes the paths in a command the same on every machine, and the target's."""
    return {
        **toolchain.links,
        toolchain.build_python.prefix: toolchain.python.linked,
        toolchain.build_venv: toolchain.target_venv,
    }


def cache_identity(toolchain: Toolchain) -> str:
    """What ccache cannot see for itself: the compiler, and which native headers there are."""
    searched = toolchain.searched_prefixes
    native = [prefix.name for prefix, link in toolchain.links.items() if link in searched]
    clang = [prefix.name] if (prefix := toolchain.prefix_of("clang")) else []
    return short_hash(toolchain.compiler.identity, *native, *clang)


def wrapper(
    real: str | Path,
    toolchain: Toolchain,
    options: Options,
    first: Sequence[str],
    *,
    is_cached: bool = True,
) -> str:
    """`real` names one of the C compiler's programs, or is another that takes gcc's options."""
    stem, work = toolchain.compiler.stem, toolchain.work
    folders = (f"{padded(work)}/{each.relative_to(work)}" for each in toolchain.library_folders)
    variables: dict[str, str | Path | Sequence[str]] = {
        "ccache": toolchain.tools / "bin/ccache" if is_cached else "",
        "triplet": toolchain.compiler.triplet if stem else "",
        "identity": cache_identity(toolchain),
        "work": work,
        "python_prefix": toolchain.python.linked,
        "python_include": toolchain.python.include,
        "python_headers": _PYTHONS_HEADERS,
        "no_python": work / f"scratch/no-python-{short_hash(_PYTHONS_HEADERS)}",
        "locks": options.shared / f"compiling-{toolchain.compiler.triplet}",
        "slots": options.shared / "slots",
        "has_sysroot": "1" if toolchain.compiler.sysroot else "",
        "for_this_cpu": "1" if options.for_this_cpu else "",
        "ours": [str(work), *map(str, toolchain.links)],
        "moves": [str(path) for move in path_moves(toolchain).items() for path in move],
        "first": first,
        "last": [*toolchain.compiler.last_flags, "-g" if options.debug_symbols else "-g0"],
        "link": link_flags(toolchain, options),
        "library_folders": list(map(str, toolchain.library_folders)),
        "rpath": ":".join(folders),
        "debug_symbols": "1" if options.debug_symbols else "",
    }
    if isinstance(real, Path) or stem:
        variables["real"] = real if isinstance(real, Path) else f"{stem}-{real}"
        return script(variables, _WRAPPER)
    return script(
        variables, _WRAPPER, f'real=$(PATH=${{PATH//"{toolchain.bin}:"}} type -P {real})\n'
    )


def script(variables: Mapping[str, str | Path | Sequence[str]], body: Path, more: str = "") -> str:
    header = "".join(f"{name}={_in_bash(value)}\n" for name, value in variables.items())
    return f"#!/usr/bin/env bash\nshopt -s extglob\n{header}{more}{body.read_text('utf-8')}"


def _in_bash(value: str | Path | Sequence[str]) -> str:
    return shlex.quote(str(value)) if isinstance(value, str | Path) else f"({shlex.join(value)})"
