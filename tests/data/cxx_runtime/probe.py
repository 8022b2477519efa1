"""probe.py [MODULE...]: imports those first, and prints the path of each C++ runtime in use."""

import importlib
import sys

for name in sys.argv[1:]:
    importlib.import_module(name)
first, second = (importlib.import_module(f"split.{name}") for name in ("first", "second"))
results = first.probe(second.offer())
assert len(results) == 11 and all(results.values()), results
with open("/proc/self/maps") as maps:
    print(*sorted({line.split()[-1] for line in maps if "libstdc++" in line}), sep="\n")
