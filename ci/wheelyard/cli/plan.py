import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.forges.context import forges
from wheelyard.jobs.run import plan_job
from wheelyard.system import terminal


@click.command("plan")
@click.argument("job")
@options.source_argument
@click.option("--format", "form", type=click.Choice(["json", *forges()]), default="json")
@options.with_request(pythons=True, arches=True)
def command(request: Request, job: str, form: str) -> None:
    """Fix a job's date, version and targets, for a CI system to fan out.

    The plan is also written to plan.json in the output folder, for `run --plan` and `promote`.
    """
    plan = plan_job(request, job)
    # A plan is acted on, so masking must not change it.
    terminal.document_result(
        terminal.as_json(plan) if form == "json" else forges()[form].pipeline(plan)
    )
