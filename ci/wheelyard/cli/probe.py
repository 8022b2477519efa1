"""Prints what `init --probe` found."""

from wheelyard.config.request import Request
from wheelyard.onboarding.probe import probe
from wheelyard.system import terminal


def show_probe(request: Request, *, envs_are_new: bool) -> int:
    """Returns the exit status."""
    statuses = [0]
    for probed in probe(request, envs_are_new=envs_are_new):
        name, outcome = probed.target.id, probed.outcome
        for line, env in probed.added:
            terminal.result(f"added to {env}: {line}")
        for note in probed.notes:
            terminal.say(f"{name}: {note}", "yellow")
        if error := outcome.error:
            statuses.append(error.status)
            terminal.say(f"\n{name}: the probe cannot mend this: {error.message}", "red")
            # A hint that holds remedies would send the user back here.
            for line in [f"{each.why}." for each in outcome.remedies] or [error.hint]:
                terminal.say(line)
            if outcome.log:
                terminal.say(f"{name}: log: {outcome.log}")
            continue
        for remedy in outcome.remedies:
            terminal.warn(f"{name}: {remedy.why}")
        terminal.result(f"{name}: builds, and passes the gate")
    return max(statuses)
