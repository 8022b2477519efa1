"""The settings of `stage` and `promote`, which come from a record or a plan."""

from collections.abc import Collection, Mapping

from wheelyard.config.layers import Layers
from wheelyard.config.request import Request
from wheelyard.config.settings import MACHINE_OWN, Config
from wheelyard.jobs.session import ready_to_run
from wheelyard.record.run import Value


def recorded_layers(
    request: Request, values: Mapping[str, Value], needs: Collection[str]
) -> Layers:
    """The project's envs are its code, and are not run again beside credentials unless -e asks."""
    kept = {name: each for name, each in values.items() if name not in MACHINE_OWN}
    return Layers(
        request.source.resolve(),
        request.output,
        request.envs,
        request.overrides,
        recorded=kept,
        needs=needs,
    )


def recorded_config(
    request: Request, values: Mapping[str, Value], needs: Collection[str]
) -> Config:
    """A withheld value stops the command only if it is among its `needs`."""
    return ready_to_run(recorded_layers(request, values, needs).resolve())
