"""What every forge must do, and what only one of them does."""

import json
import shlex
import time
from pathlib import Path

import msgspec
import pytest
import yaml

from support.forges import Forge, job_variables
from support.http import Reply
from support.processes import ROOT
from support.projects import write
from support.reports import case, failure, suite, three_causes
from wheelyard.forges import context
from wheelyard.forges.context import forges
from wheelyard.record.comparison import Comparison, Difference
from wheelyard.record.origin import Origin
from wheelyard.record.plan import Plan
from wheelyard.record.run import RunRecord
from wheelyard.system import documents, process

every_forge = pytest.mark.parametrize("server", forges(), indirect=True)


@pytest.fixture
def server(request, monkeypatch):
    with Forge().listening() as running:
        write(".", {"green/r.xml": suite(case())})
        write("red", three_causes(60))
        running.forge = getattr(request, "param", "github")
        for name, value in job_variables(running.forge, running.url).items():
            monkeypatch.setenv(name, value)
        running.waits = []
        monkeypatch.setattr(process, "pause", lambda wait: wait and running.waits.append(wait))
        yield running


@every_forge
def test_one_comment_is_kept_up_to_date(cli, server):
    def chatter():
        for _ in range(150):
            server.add("someone", "<!-- wheelyard: report -->\nnot ours")

    chatter()
    cli("report", "green", "--comment")
    assert server.writes == []
    cli("report", "red", "--comment", status=1)
    chatter()
    cli("report", "red", "--comment", status=1)
    assert "❌ 60 failed with 3 causes" in server.comments[150]["body"] and len(server.writes) == 1
    cli("report", "green", "--comment")
    assert "✅ 1 passed" in server.comments[150]["body"]
    assert (
        sum(each["body"].endswith("not ours") for each in server.comments)
        == 300
        == len(server.comments) - 1
    )


@pytest.mark.parametrize("is_acknowledged", [False, True])
def test_what_a_release_would_refuse_gets_a_comment_though_all_passed(cli, server, is_acknowledged):
    lost = Difference("module a._c", "", "present", "gone", "module:a._c", is_acknowledged)
    record = RunRecord(1, "", "presubmit", "", "", Origin("git", "", 0), status="passed")
    record.comparisons = [Comparison("a", "1.0", "store", (lost,))]
    write("green", {"run.json": documents.encode(record), "logs/empty.log": ""})
    cli("report", "green", "--comment")
    said = ["WY_ACKNOWLEDGE+=(module:a._c)" in each["body"] for each in server.comments]
    assert said == ([] if is_acknowledged else [True])


@every_forge
def test_rate_limits_are_obeyed(cli, server):
    limits = [
        Reply(429, headers={"Retry-After": "17"}),
        Reply(
            403, headers={"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) + 500}
        ),
        Reply(403, b'{"message": "You have exceeded a secondary rate limit"}'),
    ]
    server.intercept = lambda request, proceed: (
        limits.pop(0) if limits and request.body else proceed()
    )
    cli("report", "red", "--comment", status=1)
    assert server.waits == [17, pytest.approx(500, abs=100), 240] and len(server.comments) == 1


@every_forge
def test_a_lost_reply_makes_no_second_comment(cli, server):
    server.intercept = lambda request, proceed: (
        proceed() and Reply(502) if request.method == "POST" else proceed()
    )
    cli("report", "red", "--comment", status=1)
    assert len(server.comments) == 1


def test_a_fork_gets_the_step_summary_and_annotations(cli, server):
    server.read_only = True
    write(
        "red", {"more.xml": suite(case(body=failure("50%: a,b", 'File "a,b.py", line 3\nsecond')))}
    )
    done = cli("report", "red", "--comment", "--exit-zero", "--format", "json")
    assert (
        "cannot comment" in done.stderr
        and len(server.writes) == 1
        and json.loads(done.stdout)["failed"] == 61
    )
    assert "61 failed" in Path("summary.md").read_text()
    assert (
        "::error file=a%2Cb.py,line=3,title=1 failure%3A 50%25%3A a%2Cb::50%25: a,b%0AFile"
        in done.stderr
    )


def test_outside_a_forge_there_is_no_context_and_no_fold(capfd):
    assert not context.detect().system and not context.fold("title", "log")
    assert capfd.readouterr() == ("", "")


@every_forge
def test_a_job_is_on_one_forge_and_knows_its_pull_request(server):
    ci = context.detect()
    assert [name for name, forge in forges().items() if forge.is_running()] == [server.forge]
    assert (ci.system, ci.pull_request) == (server.forge, 7)
    assert ci.commit_url_prefix.startswith(ci.project_url)
    assert ci.pull_request_url.startswith(ci.project_url) and ci.pull_request_url.endswith("/7")


@every_forge
def test_nothing_in_a_fold_can_end_it(server, capfd):
    closing = forges()[server.forge].fold_marks("build")[1]
    assert context.fold(f"build\n{closing}", f"one\n{closing}\ntwo")
    opening, *body, last = capfd.readouterr().err.rstrip("\n").split("\n")
    assert "build" in opening and (body[0], body[2]) == ("one", "two") and len(body) == 3
    assert body[1] != closing and last[:12] == closing[:12]


@pytest.fixture
def plan():
    stored = documents.load(ROOT / "tests/data/format-1/plan.json", Plan)
    return msgspec.structs.replace(stored, slices=tuple((each.id,) for each in stored.targets))


@pytest.mark.parametrize("name", forges())
def test_a_pipeline_has_every_slice(name, plan):
    parsed = str(yaml.safe_load(forges()[name].pipeline(plan)))
    assert plan.slices and all(",".join(ids) in parsed for ids in plan.slices)


@pytest.mark.parametrize("text", ["a b", "$(id); `id`", "it's: #1", "x\ny"])
def test_names_reach_a_gitlab_job_as_words(plan, text):
    source = msgspec.structs.replace(plan.source, subfolder=text)
    targets = (msgspec.structs.replace(plan.targets[0], id=text),)
    plan = msgspec.structs.replace(
        plan, job=text, source=source, targets=targets, slices=((text,),)
    )
    (command,) = yaml.safe_load(forges()["gitlab"].pipeline(plan))[f"build {text}"]["script"]
    assert command.count(shlex.quote(text)) == 3
    assert shlex.split(command)[-2:] == ["-o", f"outputs/{text}"]


@every_forge
def test_a_server_that_is_down_is_tried_again_and_then_reported(cli, server):
    server.intercept = lambda request, proceed: Reply(503)
    assert "503" in cli("report", "red", "--comment", status=3).stderr
    assert server.waits == [1, 2, 4, 8]


@every_forge
def test_a_page_in_place_of_the_api_is_a_clear_error(cli, server):
    server.intercept = lambda request, proceed: Reply(200, b"<html>Sign in</html>")
    assert "did not answer as a forge does" in cli("report", "red", "--comment", status=3).stderr


@pytest.mark.parametrize(
    ("event", "number"), [('{"pull_request": {"number": 9}}', 9), ("{}", 7), ("[", 7)]
)
def test_githubs_event_names_the_pull_request(server, monkeypatch, event, number):
    monkeypatch.setenv("GITHUB_EVENT_PATH", str(write(".", {"event.json": event}) / "event.json"))
    assert context.detect().pull_request == number
