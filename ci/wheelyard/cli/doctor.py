import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.errors import InfraError
from wheelyard.jobs.session import job_configs
from wheelyard.onboarding import doctor
from wheelyard.system import terminal


@click.command("doctor")
@options.source_argument
@options.with_request(pythons=True, arches=True)
def command(request: Request) -> int:
    """Say what this machine can do with these settings, and what is missing."""
    facts = list(doctor.basics())
    if all(fact.state != "missing" for fact in facts):
        facts += [f for config in job_configs(request, None) for f in doctor.for_settings(config)]
    terminal.result(terminal.table(list({fact.subject: fact for fact in facts}.values())))
    return InfraError.status if any(fact.state == "missing" for fact in facts) else 0
