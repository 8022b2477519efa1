import click

from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.errors import InfraError
from wheelyard.jobs.session import chosen_targets, job_named, resolve_all
from wheelyard.onboarding import doctor
from wheelyard.source.snapshot import locate
from wheelyard.system import terminal


@click.command("doctor")
@options.source_argument
@options.with_request(pythons=True, arches=True)
def command(request: Request) -> int:
    """Say what this machine can do with these settings, and what is missing."""
    facts = list(doctor.basics())
    if all(fact.state != "missing" for fact in facts):
        with locate(request.source) as location:
            layers = request.layers(location.root)
            configs = resolve_all(
                request, layers, chosen_targets(request, layers, job_named(location, None))
            )
        facts += [fact for config in configs for fact in doctor.for_settings(config)]
    terminal.result(terminal.table(list({fact.subject: fact for fact in facts}.values())))
    return InfraError.status if any(fact.state == "missing" for fact in facts) else 0
