"""Which Pythons may share one wheel, as far as can be told before it is built."""

from wheelyard.config.settings import Config
from wheelyard.jobs.session import Session
from wheelyard.source import project as projects


def expects_shared_wheel(session: Session, config: Config) -> bool:
    """An abi3 wheel serves the CPythons with a stable ABI, and a `py3-none` wheel serves all."""
    if (declared := config.settings.abi3) is not None:
        return declared
    project = session.snapshot.project
    return projects.may_have_no_abi(project) or (
        config.target.interpreter.has_stable_abi and projects.may_be_abi3(project)
    )
