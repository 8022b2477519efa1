"""Real builds with Rust."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest

from support import rust
from support.processes import ROOT, run
from support.projects import commit, targets, wheels, write
from wheelyard.system.files import sha256_of

pytestmark = pytest.mark.system
PY = ("--python", "3.12")


@pytest.fixture
def app(monkeypatch, tmp_path):
    monkeypatch.setenv("CARGO_HOME", str(rust.cargo_home()))
    monkeypatch.setenv("CARGO_NET_OFFLINE", "true")
    monkeypatch.setenv("WY_COMPILER_CACHE_DIR", str(tmp_path / "compiled"))
    return rust.program()


def printed(output="build_output"):
    with zipfile.ZipFile(wheels(output)[0]) as wheel:
        program = Path(wheel.extract("demo-1.0.0.data/scripts/demo", "unpacked"))
    program.chmod(0o755)
    return run(program.absolute()).stdout.strip()


def example(files=None):
    shutil.copytree(ROOT / "examples/rusty", "rusty", ignore=shutil.ignore_patterns("build_output"))
    commit("rusty", files)
    return "rusty"


def test_the_example_passes_its_tests_on_both_cpus(cli):
    cli("build", example(), *PY, "--arch", "x86_64,aarch64")
    assert "4 passed" in cli("report", "build_output").stdout
    for target in targets().values():
        assert any(each.startswith("pyo3@") for each in target["requirements"]["crates"])


def test_setuptools_rust_builds_across(cli):
    text = (ROOT / "examples/rusty/pyproject.toml").read_text().partition("[tool.maturin]")[0]
    text = text.replace('"maturin>=1.9,<2"', '"setuptools", "setuptools-rust"')
    text = text.replace('"maturin"', '"setuptools.build_meta"')
    text += '[tool.setuptools.packages.find]\nwhere = ["python"]\n'
    text += '[[tool.setuptools-rust.ext-modules]]\ntarget = "rusty._core"\n'
    assert (
        "2 passed" in cli("build", example({"pyproject.toml": text}), *PY, "--arch", "aarch64").all
    )


def test_the_cache_is_never_stale_and_never_changes_the_wheel(cli, app, monkeypatch):
    def misses(*options):
        cli("build", app, *options or PY)
        (target,) = targets().values()
        return target["cache_misses"]

    def edit(name, old, new):
        """As an sdist or a restored checkout would leave it: with an old time."""
        (path := app / name).write_text(path.read_text().replace(old, new))
        os.utime(path, (1e9, 1e9))

    assert misses() >= 6
    assert printed() == "source script macro 1 1.0.0 outside/src/lib.rs"
    first = sha256_of(wheels()[0])
    assert misses() == 0 and sha256_of(wheels()[0]) == first
    monkeypatch.setenv("WY_COMPILER_CACHE_DIR", str(Path("another").absolute()))
    assert misses() >= 6 and sha256_of(wheels()[0]) == first
    for name, word in (("src/main.rs", "source"), ("script.txt", "script"), ("macro.txt", "macro")):
        edit(name, word + " " * name.endswith(".rs"), word.upper() + " " * name.endswith(".rs"))
        assert misses() and word.upper() in printed()
    # Only the C inside a dependency changes.
    write(app, {"envs/default": "export NUMBER=$WY_JOBS\n"})
    for number in (3, 4):
        assert misses(*PY, f"--set=WY_JOBS={number}") and f" {number} " in printed()
    for entry in Path("another/rustc").glob("*/[0-9a-f]*"):
        entry.write_bytes(entry.read_bytes()[:-9])
    assert misses(*PY, "--set=WY_JOBS=4") >= 6 and " 4 " in printed()
    assert misses(*PY, "--set=WY_JOBS=4") == 0


def with_macro(app, script):
    """The macro gives what the script prints. `$rustc` is the process that runs it."""
    source = f"""#[proc_macro]
        pub fn word(_: proc_macro::TokenStream) -> proc_macro::TokenStream {{
            let mut sh = std::process::Command::new("sh");
            let said = sh.args(["-c", r#"rustc=$PPID; {script}"#]).output().unwrap().stdout;
            format!("{{:?}}", String::from_utf8_lossy(&said)).parse().unwrap()
        }}"""
    commit(app.parent, {"reader/src/lib.rs": source})
    return app


PARENT = "$(cut -d ' ' -f 4 /proc/$rustc/stat)"


def test_a_fork_runs_rustc_with_all_that_cargo_gave(cli, app):
    script = f'grep -czx cargo /proc/{PARENT}/cmdline; printf "[%s]" "$ODD" "$CARGO_CRATE_NAME"'
    main = """#[cfg(odd = "é  *")] fn main() { print!("{}", reader::word!()); }"""
    env = """export ODD=$'a=b\\n "é"' CARGO_ENCODED_RUSTFLAGS=$'--cfg\\x1fodd="é  *"'"""
    write(with_macro(app, script), {"src/main.rs": main, "envs/default": env})
    cli("build", app, *PY)
    assert printed() == '1\n[a=b\n "é"][demo]'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("envs/default", "export RUSTC_WRAPPER={}"),
        ("../.cargo/config.toml", "build.rustc-workspace-wrapper = '{}'"),
    ],
)
def test_rustc_keeps_the_limits_that_a_wrapper_set(cli, app, name, text):
    tools = write("tools", {"limit": '#!/bin/sh\nulimit -n 333\nexec "$@"\n'}).absolute()
    (tools / "limit").chmod(0o755)
    write(with_macro(app, "printf limit=%s $(ulimit -n)"), {name: text.format(tools / "limit")})
    cli("build", app, *PY)
    assert " limit=333 " in printed()


def test_a_program_that_cargo_runs_has_no_child_of_ours(cli, app):
    main = """extern "C" { fn waitpid(pid: i32, status: *mut i32, options: i32) -> i32; }
        fn main() { print!("{}", unsafe { waitpid(-1, std::ptr::null_mut(), 1) }); }"""
    write(app, {"src/main.rs": main})
    assert cli("exec", "-C", app, *PY, "--", "cargo", "run", "-q").stdout == "-1"


def test_the_build_fails_with_rustc_or_with_its_fork(cli, app):
    assert (
        "could not compile `demo`"
        in cli("build", with_macro(app, f"kill -9 {PARENT}"), *PY, status=1).all
    )
    write(app, {"src/main.rs": "fn main() { absent(); }"})
    assert "cannot find function `absent`" in cli("build", app, *PY, status=1).all


def test_a_replay_has_the_recorded_crates_where_the_project_has_no_lock(cli, app):
    # With no workspace, cargo names the other crates after their absolute paths.
    commit(app.parent, {"Cargo.toml": None})
    cli("build", app, *PY, "-o", "first")
    rust.cargo_home(versions=("1.1.0",))
    cli("replay", "first/run.json", "-o", "again")
    assert sha256_of(wheels("again")[0]) == sha256_of(wheels("first")[0])
    cli("build", app, *PY)
    assert " 1.1.0 " in printed()


def test_rustup_supplies_what_the_channel_lacks(cli, app, monkeypatch, tmp_path):
    real = cli("exec", "-C", app, *PY, "--", "rustc", "--print", "sysroot").stdout.strip()
    commit(app.parent, {"rust-toolchain.toml": f"[toolchain]\nchannel = 'nightly-{rust.DAY}'\n"})
    other, across = "s390x-unknown-linux-gnu", ("--arch=s390x", "--set=WY_TARGET_PYTHON=none")
    with rust.Mirror().listening() as mirror:
        monkeypatch.setenv("RUSTUP_DIST_SERVER", mirror.url)
        assert "RUSTUP_DIST_SERVER" in cli("build", app, *PY, status=2).all
        whole = rust.nightly(mirror.url, real, other)
        mirror.files = {k: v + b"!" * ("/cargo-" in k) for k, v in whole.items()}
        assert "checksum" in cli("build", app, *PY, status=3).all
        mirror.files = whole
        cli("build", app, *PY)
        assert f"rustup-nightly-{rust.DAY}-{rust.HOST}" in targets()["cp312-x86_64"]["toolchain"]
        assert printed().startswith("source script macro")
        mark = f'cat "$(dirname "$CC")/../toolchain/rust/lib/rustlib/{other}/lib/mark"'
        assert cli("exec", "-C", app, *PY, *across, "--", "sh", "-c", mark).stdout == other
