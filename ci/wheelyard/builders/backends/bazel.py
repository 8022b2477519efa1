"""Bazel, where WY_BUILD_TOOLS brings it: its toolchains, its platforms and its rc file."""

import shlex
from collections.abc import Collection
from pathlib import Path

from wheelyard.languages import c
from wheelyard.targets.cpus import CPUS, HOST_ARCH, Cpu
from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.layout import Toolchain

_WRAPPER = Path(__file__).with_name("bazel.sh")
_FIRST_THAT_INJECTS, _FIRST_WITHOUT_CC_RULES = 8, 9
_TOOLS = (
    "ar",
    "cpp",
    "gcov",
    "ld",
    "nm",
    "objcopy",
    "objdump",
    "strip",
    "c++filt",
    "dwp",
    "llvm-cov",
)
_PLATFORM = """
platform(name = "{name}", constraint_values = {constraints})

filegroup(name = "{name}_files")

cc_toolchain_config(
    name = "{name}_config",
{config})

cc_toolchain(
    name = "{name}_cc",
    toolchain_config = ":{name}_config",
    supports_param_files = True,
{files})

toolchain(
    name = "{name}_toolchain",
    toolchain = ":{name}_cc",
    toolchain_type = "@@bazel_tools//tools/cpp:toolchain_type",
    target_compatible_with = {constraints},
)
"""


def contribution(toolchain: Toolchain, requirements: Collection[str]) -> Contribution:
    prefix = toolchain.prefix_of("build_tools")
    if not (prefix and (records := list(prefix.glob("conda-meta/bazel-[0-9]*.json")))):
        return Contribution()
    major, folder = int(records[0].name.split("-")[1].partition(".")[0]), toolchain.work / "bazel"
    variables: dict[str, str | Path] = {"prefix": prefix, "folder": folder, "major": str(major)}
    return Contribution(
        programs={"bazel": c.script(variables, _WRAPPER)},
        files={
            "bazel/bazelrc": _rc(toolchain, major),
            "bazel/repository/BUILD": _build_file(toolchain, major),
            "bazel/repository/WORKSPACE": "",
            "bazel/repository/REPO.bazel": "",
        },
    )


def _rc(toolchain: Toolchain, major: int) -> str:
    folder = toolchain.work / "bazel"
    injects = major >= _FIRST_THAT_INJECTS
    ours, is_cross = "@wheelyard" if injects else "@@wheelyard", _is_cross(toolchain)
    names = ("target", "machine") if is_cross else ("machine",)
    lines = [
        # A server would outlive the build.
        ("startup", "--batch"),
        # Below the work folder, paths are the same to the compiler cache in every run.
        ("startup", f"--output_base={folder}/out"),
        (
            "common",
            f"--{'inject' if injects else 'override'}_repository=wheelyard={folder}/repository",
        ),
        ("build", "--incompatible_enable_cc_toolchain_resolution"),
        ("build", f"--platforms={ours}//:{names[0]}", f"--host_platform={ours}//:machine"),
        ("build", "--extra_toolchains=" + ",".join(f"{ours}//:{n}_toolchain" for n in names)),
        ("build", "--repo_env=BAZEL_DO_NOT_DETECT_CPP_TOOLCHAIN=1"),
        # In a sandbox the compiler cache is read-only, and paths differ from action to action.
        ("build", "--spawn_strategy=local"),
        ("common", "--show_progress_rate_limit=5"),
        ("test", "--test_output=errors", "--keep_going"),
    ]
    if is_cross:
        # It names the output folder, and older rules select by it.
        lines.append(("build", f"--cpu={toolchain.platform.cpu.bazel_names[1]}"))
        lines += [(verb, f"--run_under={toolchain.emulator}") for verb in ("test", "run")]
    return "".join(f"{shlex.join(line)}\n" for line in lines)


def _is_cross(toolchain: Toolchain) -> bool:
    return toolchain.compiler != toolchain.build_compiler


def _build_file(toolchain: Toolchain, major: int) -> str:
    rules = (
        "@rules_cc//cc/private/toolchain"
        if major >= _FIRST_WITHOUT_CC_RULES
        else "@@bazel_tools//tools/cpp"
    )
    text = f'load("{rules}:unix_cc_toolchain_config.bzl", "cc_toolchain_config")\n'
    if major >= _FIRST_WITHOUT_CC_RULES:
        text += 'load("@rules_cc//cc:defs.bzl", "cc_toolchain")\n'
    text += 'package(default_visibility = ["//visibility:public"])\n'
    # The two may have one CPU and differ in their C library.
    text += 'constraint_setting(name = "side", default_constraint_value = ":here")\n'
    for side in ("here", "there"):
        text += f'constraint_value(name = "{side}", constraint_setting = ":side")\n'
    if not _is_cross(toolchain):
        return text + _platform("machine", toolchain, toolchain.platform.cpu, "here")
    text += _platform("machine", toolchain.for_build_machine(), CPUS[HOST_ARCH], "here")
    return text + _platform("target", toolchain, toolchain.platform.cpu, "there")


def _platform(name: str, toolchain: Toolchain, cpu: Cpu, side: str) -> str:
    work, triplet = toolchain.work, toolchain.compiler.triplet
    headers = [*toolchain.links, *toolchain.links.values(), *toolchain.searched_prefixes]
    headers += [toolchain.python.linked, toolchain.target_venv, toolchain.build_venv, work / "cuda"]
    headers += [] if toolchain.compiler.sysroot else [Path("/usr"), Path("/opt")]
    own = toolchain.bin if toolchain.compiler.stem else Path("/usr/bin")
    config = {
        "cpu": cpu.bazel_names[1],
        "compiler": "clang" if "clang" in toolchain.parts else "gcc",
        "toolchain_identifier": name,
        **dict.fromkeys(("host_system_name", "target_system_name"), triplet),
        **dict.fromkeys(("target_libc", "abi_version", "abi_libc_version"), "local"),
        "cxx_builtin_include_directories": list(dict.fromkeys(map(str, headers))),
        "tool_paths": {
            "gcc": f"{toolchain.bin}/cc",
            **{tool: f"{own}/{tool}" for tool in _TOOLS},
        },
        # After the project's own, so that one which brings Python's headers uses those.
        "unfiltered_compile_flags": ["-idirafter", str(toolchain.python.include)],
        "opt_compile_flags": ["-O2", "-DNDEBUG"],
        "dbg_compile_flags": ["-O0"],
        "cxx_flags": ["-std=c++17"],
        "link_libs": ["-Wl,--push-state,--as-needed", "-lstdc++", "-lm", "-Wl,--pop-state"],
        "supports_start_end_lib": False,
    }
    kinds = ("all", "ar", "as", "compiler", "dwp", "linker", "objcopy", "strip")
    constraints = ["@@platforms//os:linux", f"@@platforms//cpu:{cpu.bazel_names[0]}", f":{side}"]
    return _PLATFORM.format(
        name=name,
        constraints=constraints,
        config="".join(f"    {key} = {value!r},\n" for key, value in config.items()),
        files="".join(f'    {kind}_files = ":{name}_files",\n' for kind in kinds),
    )
