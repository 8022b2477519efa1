"""configure scripts and Makefiles, which ask `uname` what they build for."""

from collections.abc import Collection

from wheelyard.targets.target import DEFAULT_PLATFORM
from wheelyard.toolchain.contribution import Contribution
from wheelyard.toolchain.layout import Toolchain

_UNAME = """#!/usr/bin/env bash
PATH=${{PATH//"{bin}:"}}
said=$(uname "$@") && machine=$(uname -m) || exit
words=()
for word in $said; do
  [[ $word != "$machine" ]] || word={name}
  words+=("$word")
done
echo "${{words[*]}}"
"""


def contribution(toolchain: Toolchain, requirements: Collection[str]) -> Contribution:
    if toolchain.compiler == toolchain.build_compiler:
        return Contribution()
    platform, name = toolchain.platform, toolchain.platform.cpu.name
    # Build scripts tell another C library by this, which the official images set.
    image = {} if platform.family == DEFAULT_PLATFORM else {"AUDITWHEEL_PLAT": platform.tag}
    return Contribution(
        programs={
            "uname": _UNAME.format(bin=toolchain.bin, name=name),
            "arch": f"#!/bin/sh\necho {name}\n",
        },
        # As --build and --host, but for the scripts that a build runs by itself.
        variables={
            "build_alias": toolchain.build_compiler.triplet,
            "host_alias": toolchain.compiler.triplet,
            **image,
        },
    )
