"""JUnit reports made to order."""

from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

from markdown_it import MarkdownIt

from support.projects import write
from wheelyard.report.summarise import summarise

TARGETS = [f"cp3{minor}-{arch}" for minor in (11, 12, 13) for arch in ("x86_64", "aarch64")]


def failure(message="boom", text="", tag="failure"):
    return f"<{tag} message={quoteattr(message)}>{escape(text)}</{tag}>"


def case(name="test", body="", classname="A", attributes=""):
    return (
        f"<testcase classname={quoteattr(classname)} name={quoteattr(name)} "
        f"{attributes}>{body}</testcase>"
    )


def suite(*cases, name="suite", attributes=""):
    return (
        f'<testsuites><testsuite name="{name}" '
        f"{attributes}>{''.join(cases)}</testsuite></testsuites>"
    )


def read(files, **options):
    files = files if isinstance(files, dict) else {"report.xml": files}
    Path("reports").mkdir(exist_ok=True)
    return summarise([write("reports", files)], **options)


def counts(summary):
    totals = summary.totals
    return totals.tests, totals.failed, totals.skipped, totals.flaky


def prose_of(markdown):
    """What a forge would act on: everything that is not set as code."""
    tokens = MarkdownIt().parse(markdown)
    parts = [child for token in tokens for child in token.children or [token]]
    assert not any(part.type.startswith(("html", "link", "image")) for part in parts)
    assert markdown.count("```") == 2 * sum(part.type == "fence" for part in parts)
    return "".join(part.content for part in parts if part.type not in ("fence", "code_inline"))


def three_causes(total=5000):
    """Each cause comes with its own addresses, paths, times and ids every time."""
    cases = {target: [] for target in TARGETS}
    for n in range(total):
        target = TARGETS[n % 6]
        python, arch = f"3.{target[3:5]}", target[6:]
        site = f"/tmp/wheelyard-run-a{n}/{target}/test-venv/lib/python{python}/site-packages"
        if arch == "aarch64" and n % 4 == 1:
            message = (
                f"ImportError: {site}/demo/_core.cpython-{target[2:5]}-{arch}-linux-gnu.so: "
                "undefined symbol: vdot"
            )
        elif n % 5:
            message = (
                f"RuntimeError: <Buffer at 0x7f{n:010x}> freed twice in "
                f"/tmp/pytest-of-ci/pytest-{n}/test_{n}0/data.bin"
            )
        else:
            message = (
                f"TimeoutError: request {n:08x}-1b2c-4d5e-8f90-0123456789ab (pid {n}) gave up "
                f"after {n / 7:.2f}s at 2026-01-01T10:{n % 60:02}:07Z"
            )
        text = (
            f"def test_{n}():\n>       demo.run()\n\ntests/test_{n % 50}.py:{n}: \n"
            f"{site}/demo/core.py:{n % 6 + 10}: in run\nE   {message}"
        )
        cases[target].append(case(f"test_{n}", failure(message, text), f"tests.test_{n % 50}"))
    return {
        f"{target}/results.xml": suite(*each, case("test_fine"), name="pytest")
        for target, each in cases.items()
    }
