import click

from wheelyard import terminal
from wheelyard.build.source import locate
from wheelyard.cli import options
from wheelyard.config.request import Request
from wheelyard.errors import InfraError
from wheelyard.pipeline import doctor
from wheelyard.pipeline.session import chosen_targets, job_named, resolve_all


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
