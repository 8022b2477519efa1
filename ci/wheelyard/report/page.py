"""The self-contained HTML page, for a summary or for a whole run."""

import os
from functools import partial
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from wheelyard.record.run import RunRecord, TargetRecord
from wheelyard.report.matrix import grid_of
from wheelyard.report.model import Summary
from wheelyard.report.records import in_a_cell, tests_of
from wheelyard.system.units import counted, format_duration, format_size

_LOG_TAIL_BYTES = 100_000
MAX_TESTS_LISTED = 5000


def as_html(summary: Summary, record: RunRecord | None = None, output: Path | None = None) -> str:
    """With a record, `output` is the folder that its logs are in."""

    def log_of(target: TargetRecord) -> str:
        if not output or not (output / target.log).is_file():
            return ""
        with (output / target.log).open("rb") as stream:
            stream.seek(max(0, stream.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
            return stream.read().decode(errors="replace")

    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(size=format_size, duration=format_duration, counted=counted)
    environment.tests["web"] = lambda url: url.startswith(("https://", "http://"))
    template = environment.get_template("run.html" if record else "summary.html")
    return template.render(
        summary=summary,
        run=record,
        grid=grid_of([each.id for each in record.targets] if record else summary.by_target),
        log_of=log_of,
        tests_of=partial(tests_of, summary),
        in_a_cell=in_a_cell,
        listed=MAX_TESTS_LISTED,
    )
