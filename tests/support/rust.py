"""A Rust project that needs no network, and a mirror for rustup."""

import hashlib
import io
import tarfile

import tomlkit

from support.http import Reply, Server
from support.projects import commit, write

HOST = "x86_64-unknown-linux-gnu"
DAY = "2026-01-15"


def manifest(name, more=""):
    return f'[package]\nname = "{name}"\nversion = "1.0.0"\nedition = "2021"\n{more}\n'


def program(folder="project"):
    """It prints a word from each kind of input. Cargo hears of none but the first."""
    needs = 'outside.path = "../outside"\nreader.path = "../reader"\nkept = "1"'
    files = {
        "app/pyproject.toml": '[build-system]\nrequires = ["maturin"]\nbuild-backend = "maturin"\n'
        '[project]\nname = "demo"\nversion = "1.0.0"\n[tool.maturin]\nbindings = "bin"\n',
        "app/Cargo.toml": manifest("demo", f"[dependencies]\n{needs}"),
        "app/src/main.rs": """extern "C" { fn from_c() -> i32; }
            fn main() {
                let script = include_str!(concat!(env!("OUT_DIR"), "/word"));
                let c = unsafe { from_c() };
                let (kept, outside) = (kept::word(), outside::word());
                println!("source {script} {} {c} {kept} {outside}", reader::word!());
            }""",
        "app/build.rs": """fn main() {
                let out = std::env::var("OUT_DIR").unwrap();
                std::fs::copy("script.txt", format!("{out}/word")).unwrap();
                println!("cargo:rerun-if-changed=build.rs");
            }""",
        "Cargo.toml": '[workspace]\nmembers = ["app"]\nresolver = "2"\n',
        "app/script.txt": "script",
        "app/macro.txt": "macro",
        "outside/Cargo.toml": manifest("outside"),
        "outside/src/lib.rs": "pub fn word() -> &'static str { file!() }",
        "reader/Cargo.toml": manifest("reader", "[lib]\nproc-macro = true"),
        "reader/src/lib.rs": """#[proc_macro]
            pub fn word(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
                let path = std::env::var("CARGO_MANIFEST_DIR").unwrap() + "/macro.txt";
                format!("{:?}", std::fs::read_to_string(path).unwrap()).parse().unwrap()
            }""",
    }
    commit(folder, files)
    return write(folder, {}) / "app"


def cargo_home(folder="home", versions=("1.0.0",)):
    """The user's settings put a folder in place of the default registry."""
    files = {
        ".cargo/config.toml": 'source.crates-io.replace-with = "ours"\n'
        'source.ours.directory = "crates"\n'
    }
    crate = {
        ".cargo-checksum.json": '{"files": {}}',
        "build.rs": """fn main() {
            let out = std::env::var("OUT_DIR").unwrap();
            let number = std::env::var("NUMBER").unwrap_or("1".into());
            let script = format!("cd {out} && echo 'int from_c() {{ return {number}; }}' >c.c \\
                && $CC -fPIC -c c.c && $AR rcsD libfromc.a c.o");
            let done = std::process::Command::new("sh").args(["-c", &script]).status();
            assert!(done.unwrap().success());
            println!("cargo:rustc-link-search=native={out}\\ncargo:rustc-link-lib=static=fromc");
        }""",
        "src/lib.rs": 'pub fn word() -> &\'static str { env!("CARGO_PKG_VERSION") }',
    }
    for version in versions:
        own = crate | {"Cargo.toml": manifest("kept").replace("1.0.0", version)}
        files |= {f"crates/kept-{version}/{name}": text for name, text in own.items()}
    return write(folder, files) / ".cargo"


class Mirror(Server):
    def __init__(self):
        super().__init__()
        self.files = {}

    def answer(self, request):
        return Reply(200, self.files[request.path]) if request.path in self.files else Reply(404)


def nightly(url, real, other_target):
    """A nightly as rustup's server lays it out. Its programs call those in the prefix `real`."""
    contents = {
        ("rustc", HOST): {"bin/rustc": f'#!/bin/sh\nexec "{real}/bin/rustc" "$@"\n'},
        ("cargo", HOST): {"bin/cargo": f'#!/bin/sh\nexec "{real}/bin/cargo" "$@"\n'},
        **{("rust-std", t): {f"lib/rustlib/{t}/lib/mark": t} for t in (HOST, other_target)},
    }
    served, packages = {}, {}

    def offer(name, triple, data):
        served[path := f"/dist/{DAY}/{name}-nightly-{triple}.tar.gz"] = data
        entry = {"available": True, "url": url + path, "hash": hashlib.sha256(data).hexdigest()}
        package = packages.setdefault(name, {"version": f"1.95.0-nightly (0 {DAY})", "target": {}})
        package["target"][triple] = entry
        return entry

    for (name, triple), files in contents.items():
        offer(name, triple, _installer(f"{name}-{triple}", files))
    parts = [{"pkg": name, "target": triple} for name, triple in contents]
    offer("rust", HOST, b"").update(components=parts[:-1], extensions=parts[-1:])
    profiles = dict.fromkeys(("minimal", "default", "complete"), ("rustc", "cargo", "rust-std"))
    listing = {"manifest-version": "2", "date": DAY, "pkg": packages, "profiles": profiles}
    served[path := f"/dist/{DAY}/channel-rust-nightly.toml"] = tomlkit.dumps(listing).encode()
    return served | {f"{path}.sha256": hashlib.sha256(served[path]).hexdigest().encode() + b"  x\n"}


def _installer(component, files):
    members = {f"{component}/{name}": text for name, text in files.items()}
    members[f"{component}/manifest.in"] = "".join(f"file:{name}\n" for name in files)
    members |= {"components": f"{component}\n", "rust-installer-version": "3\n"}
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in members.items():
            member = tarfile.TarInfo(f"top/{name}")
            member.size, member.mode = len(text.encode()), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()
