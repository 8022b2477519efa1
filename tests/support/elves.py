"""Small real ELF files, and wheels of them."""

from pathlib import Path

from support.processes import run
from support.tools import compiler_prefix
from support.wheels import make_wheel

INIT = "void *PyInit_core(void) { return 0; }\n"
MANYLINUX = "cp312-cp312-manylinux_2_17_x86_64"
MUSLLINUX = "cp312-cp312-musllinux_1_2_x86_64"
MUSL = "libc.musl-x86_64.so.1"


def compiled(source=INIT, *flags, arch="x86_64", output="out.so", kind="-shared"):
    gcc = compiler_prefix(arch, "2_17") / f"bin/{arch}-conda-linux-gnu-gcc"
    run(
        gcc, kind, "-fPIC", "-fno-builtin", "-xc", "-", "-xnone", "-o", output, *flags, input=source
    )
    return Path(output).read_bytes()


def binary(uses="", defines="PyInit_core", needs="", soname="", rpath="", runpath="", flags=()):
    """With no libc, so that it asks for just what is given. Lists are separated by spaces."""
    source = "".join(f"void {name}(void);" for name in uses.split())
    calls = "".join(f"{name}();" for name in uses.split())
    source += "".join(f"void {name}(void) {{ {calls} }}" for name in defines.split())
    flags = ["-nostdlib", "-Wl,--no-as-needed", *flags]
    for number, library in enumerate(needs.split()):
        compiled("", "-nostdlib", f"-Wl,-soname,{library}", output=f"need{number}.so")
        flags.append(f"./need{number}.so")
    flags += [f"-Wl,-soname,{soname}"] if soname else []
    flags += [f"-Wl,--disable-new-dtags,-rpath,{rpath}"] if rpath else []
    flags += [f"-Wl,--enable-new-dtags,-rpath,{runpath}"] if runpath else []
    return compiled(source, *flags)


def linked_to(soname, symbol, version=""):
    """A module that uses `symbol` from a stand-in for that library."""
    Path("versions").write_text(f"{version} {{ global: {symbol}; }};")
    flags = ("-nostdlib", f"-Wl,-soname,{soname}", "-Wl,--version-script=versions")
    compiled(f"void {symbol}(void) {{}}", *flags, output="stand-in.so")
    return compiled(
        f"void {symbol}(void); void *PyInit_core(void) {{ {symbol}(); return 0; }}",
        "-nostdlib",
        "./stand-in.so",
    )


def wheel_of(binary, name="demo/core.so", tag=MANYLINUX, more=None, **options):
    files = {"demo/__init__.py": "", name: binary, **(more or {})}
    return make_wheel(tag=tag, files=files, **options)
