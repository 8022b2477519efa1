"""A CPython that is only described: the build Python's headers, and how the target differs."""

import shlex

from wheelyard.toolchain.layout import Toolchain


def differences(toolchain: Toolchain) -> dict[str, int]:
    """The macros of pyconfig.h that depend on the target. 0 leaves one undefined."""
    cpu, python = toolchain.platform.cpu, toolchain.python
    word, is_big = cpu.bits // 8, cpu.byte_order == "big"
    words = ("LONG", "VOID_P", "SIZE_T", "UINTPTR_T", "PTHREAD_T", "TIME_T")
    macros = {
        **{f"SIZEOF_{name}": word for name in words},
        "SIZEOF_LONG_DOUBLE": cpu.long_double,
        "ALIGNOF_LONG": word,
        "ALIGNOF_SIZE_T": word,
        "ALIGNOF_MAX_ALIGN_T": cpu.max_align,
        "WORDS_BIGENDIAN": is_big,
        "FLOAT_WORDS_BIGENDIAN": is_big,
        "DOUBLE_IS_BIG_ENDIAN_IEEE754": is_big,
        "DOUBLE_IS_LITTLE_ENDIAN_IEEE754": not is_big,
        "HAVE_GCC_ASM_FOR_X64": cpu.has_x87 and cpu.bits == 64,
        "HAVE_GCC_ASM_FOR_X87": cpu.has_x87,
        "X87_DOUBLE_ROUNDING": cpu.has_x87 and cpu.bits == 32,
        "HAVE_GCC_UINT128_T": cpu.bits == 64,
        "HAVE___UINT128_T": cpu.bits == 64,
        "HAVE_LARGEFILE_SUPPORT": cpu.bits == 32,
        "Py_GIL_DISABLED": python.interpreter.free_threaded,
        # Python.h would include it, and most systems no longer have it.
        "HAVE_CRYPT_H": 0,
    }
    # It changes the layout of the runtime's state, and is only there where conda-forge builds.
    if not cpu.conda or python.multiarch != cpu.multiarch:
        macros["PY_HAVE_PERF_TRAMPOLINE"] = 0
    return {name: int(value) for name, value in macros.items()}


def script(toolchain: Toolchain) -> str:
    """Makes the headers. It runs where the build Python is, which may be a container."""
    macros, own = differences(toolchain), toolchain.build_python
    theirs, ours = shlex.quote(str(own.include)), shlex.quote(str(toolchain.python.include))
    defined = "".join(f"#define {name} {value}\n" for name, value in macros.items() if value)
    return f"""mkdir -p {ours}
cp -rs {theirs}/. {ours}
rm {ours}/pyconfig.h
grep -vE '^# *define ({"|".join(macros)}) ' {theirs}/pyconfig.h >{ours}/pyconfig.h
printf %s {shlex.quote(defined)} >>{ours}/pyconfig.h
cd {ours}/..
[ -e {own.interpreter.folder} ] || ln -s {ours} {own.interpreter.folder}
"""
