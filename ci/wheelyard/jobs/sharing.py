"""Which Pythons may share one wheel, as far as can be told before it is built."""

from wheelyard.config.settings import Config
from wheelyard.jobs.session import Session
from wheelyard.source import project as projects

# Projects start to use the stable ABI with this Python, as nanobind does, or with an older one.
_LATEST_START = 12


def expects_shared_wheel(session: Session, config: Config) -> bool:
    """An abi3 wheel serves the CPythons with a stable ABI, and a `py3-none` wheel serves all."""
    if (declared := config.settings.abi3) is not None:
        return declared
    project = session.snapshot.project
    options = " ".join((*config.settings.config_settings, *config.exports))
    return projects.may_have_no_abi(project) or (
        config.target.interpreter.has_stable_abi and projects.may_be_abi3(project, options)
    )


def would_have_shared(config: Config) -> bool:
    """Whether this Python's wheel shows that `auto` guessed wrong, if it serves no other."""
    python = config.target.interpreter
    return config.settings.abi3 is None and python.has_stable_abi and python.minor >= _LATEST_START
