import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.forges import fanout
from wheelyard.jobs.run import plan_job
from wheelyard.system import terminal


@click.command("plan")
@click.argument("job")
@options.source_argument
@click.option("--format", "form", type=click.Choice(["json", "github", "gitlab"]), default="json")
@options.with_request(pythons=True, arches=True)
def command(request: Request, job: str, form: str) -> None:
    """Fix a job's date, version and targets, for a CI system to fan out.

    The plan is also written to plan.json in the output folder, for `run --plan` and `promote`.
    """
    plan = plan_job(request, job)
    if form == "json":
        terminal.json_result(plan)
    else:
        terminal.result(
            (fanout.github_matrix if form == "github" else fanout.gitlab_pipeline)(plan)
        )
