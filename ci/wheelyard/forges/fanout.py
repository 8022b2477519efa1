"""What the pipelines of all forges share."""

from dataclasses import dataclass

from wheelyard.record.plan import CiNeeds, Plan, Planned
from wheelyard.targets.ci_machines import CiMachine


@dataclass(frozen=True)
class CiJob:
    name: str
    ids: tuple[str, ...]
    first: Planned
    needs: CiNeeds

    @property
    def machine(self) -> CiMachine:
        """wheelyard builds every target of its own on the usual one."""
        handoff = self.first.handoff
        return CiMachine(handoff.system, handoff.cpu) if handoff else CiMachine("linux")


def jobs_of(plan: Plan) -> list[CiJob]:
    targets = {each.id: each for each in plan.targets}
    jobs = []
    for ids in plan.slices:
        # Targets that must share a job may not all ask for a machine.
        needs = next(filter(None, (targets[each].needs for each in ids)), CiNeeds())
        name = ids[0] + f"+{len(ids) - 1}" * (len(ids) > 1)
        jobs.append(CiJob(name, ids, targets[ids[0]], needs))
    return jobs
