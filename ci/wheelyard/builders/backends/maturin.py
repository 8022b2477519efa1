"""maturin and setuptools-rust, and the PyO3 under them."""

from collections.abc import Collection

from wheelyard.languages import rust
from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.layout import Toolchain

_PREFIX = "pyo3"


def contribution(toolchain: Toolchain, requirements: Collection[str]) -> Contribution:
    # It would fetch a Rust that no lock names.
    variables = {"MATURIN_NO_INSTALL_RUST": "1"} if "maturin" in requirements else {}
    if "rust" not in toolchain.parts:
        return Contribution(variables=variables)
    if toolchain.compiler != toolchain.build_compiler:
        variables["CARGO_BUILD_TARGET"] = rust.triple(toolchain.platform)
    if (python := toolchain.python) == toolchain.build_python:
        return Contribution(variables=variables)
    # A prefix with all that they read of the target's Python. The real one may not be here.
    interpreter = python.interpreter
    described = {
        "prefix": f"/{_PREFIX}",
        "VERSION": interpreter.version,
        "LDVERSION": interpreter.version + interpreter.abi_flags,
        "ABIFLAGS": interpreter.abi_flags,
        "SOABI": python.soabi,
        "EXT_SUFFIX": python.extension_suffix,
        "MULTIARCH": python.multiarch,
        "SIZEOF_VOID_P": toolchain.platform.cpu.bits // 8,
        "Py_GIL_DISABLED": int(interpreter.free_threaded),
        "Py_ENABLE_SHARED": 0,
        "Py_DEBUG": 0,
    }
    library = f"{_PREFIX}/lib/{interpreter.folder}"
    data = f"{library}/_sysconfigdata_{interpreter.abi_flags}_linux_{python.multiarch}.py"
    variables["PYO3_CROSS_LIB_DIR"] = str(toolchain.work / library)
    return Contribution(
        files={data: f"build_time_vars = {described!r}\n"},
        links={f"{_PREFIX}/include": python.include.parent},
        variables=variables,
    )
