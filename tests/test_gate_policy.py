import pytest

from wheelyard.targets.target import Target
from wheelyard.wheel.name import LinuxPlatform, WheelName
from wheelyard.wheel.policy import policy_of

CPUS = ("x86_64", "aarch64", "ppc64le", "s390x", "riscv64", "armv7l", "i686")


def policy(tag):
    return policy_of(LinuxPlatform.parse(tag))


@pytest.mark.parametrize("arch", CPUS)
def test_every_floor_has_its_own_versions_and_libraries(arch):
    for minor in range(5, 45):
        floor = policy(f"manylinux_2_{minor}_{arch}")
        assert floor.name == f"manylinux_2_{minor}_{arch}"
        assert floor.has_version(f"GLIBC_2.{minor}")
        assert not floor.has_version(f"GLIBC_2.{minor + 1}")
        assert not floor.has_version("GLIBC_PRIVATE") and not floor.has_version("GLIBCXX_3.4.99")
        assert floor.provides("libstdc++.so.6") and not floor.provides("libssl.so.3")
        assert floor.provides(floor.cpu.loader.rpartition("/")[2])
    for version in ("1_1", "1_2"):
        floor = policy(f"musllinux_{version}_{arch}")
        assert all(map(floor.provides, ("libc.so", "libc.musl-armv7.so.1", "libz.so.1")))
        assert not any(map(floor.provides, ("libc.so.6", "libstdc++.so.6", "libgcc_s.so.1")))


@pytest.mark.parametrize("arch", CPUS)
def test_the_tables_know_where_symbols_live(arch):
    gnu, musl = policy(f"manylinux_2_31_{arch}"), policy(f"musllinux_1_2_{arch}")
    assert gnu.is_tabled and musl.is_tabled
    assert gnu.homes("shm_open").keys() == {"librt.so.1", "libc.so.6"}
    assert gnu.homes("shm_open")["libc.so.6"] == "GLIBC_2.34"
    assert gnu.homes("strlcpy") == {"libc.so.6": "GLIBC_2.38"}
    assert gnu.homes("_ZSt9terminatev") == {"libstdc++.so.6": "GLIBCXX_3.4"}
    assert list(gnu.homes("deflate")) == list(musl.homes("deflate")) == ["libz.so.1"]
    assert musl.homes("gettid") == {"libc.so": "MUSL_1.2.2"}
    assert musl.homes("open64") and not musl.homes("__printf_chk")


def test_tags_that_promise_less():
    assert policy("linux_x86_64").provides("libanything.so")
    unknown = policy("manylinux_2_28_sparc64")
    assert unknown.provides("libc.so.6") and not unknown.has_version("GLIBC_2.29")
    assert not unknown.is_tabled


@pytest.mark.parametrize(
    ("tag", "pythons"),
    [
        ("cp312-cp312", "3.12"),
        ("cp312-abi3", "3.12 3.15"),
        ("cp315-cp315t", "3.15t"),
        ("cp315-abi3.abi3t", "3.15 3.15t"),
        ("pp311-pypy311_pp73", "pypy3.11"),
        ("py311-none", "3.12 3.15 3.15t pypy3.11"),
        ("py2.py3-none", "3.9 3.12 3.15 3.15t pypy3.11"),
    ],
)
def test_the_pythons_that_a_wheel_runs_on(tag, pythons):
    name = WheelName.parse(f"demo-1-{tag}-linux_x86_64.whl")
    every = ("3.9", "3.12", "3.15", "3.15t", "pypy3.11")
    assert [each for each in every if name.runs_on(Target(each, "x86_64"))] == pythons.split()
