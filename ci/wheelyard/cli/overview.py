"""The commands, and the top-level help. It imports nothing, so that --help is instant."""

COMMANDS = {
    "build": "Build, repair, check and test every target's wheel.",
    "run": "Run a whole job, such as presubmit or nightly.",
    "env": "Show every setting, and where it was set.",
    "lock": "Keep the exact native packages in wheelyard.lock.",
    "check": "Run the gate on any wheels.",
    "stamp": "Change a wheel's version, name or tags.",
    "test": "Run the project's tests against wheels.",
    "lint": "Run the project's code checks.",
    "report": "Summarise JUnit reports by cause.",
    "plan": "Fix a job's matrix, version and date for CI.",
    "collect": "Put what cibuildwheel built through the gate.",
    "released": "List the releases at a plan's destinations.",
    "stage": "Put passed files in the staging store.",
    "promote": "Publish what a plan's jobs have staged.",
    "publish": "Publish a whole set of files at once.",
    "yank": "Have installers pass over a version in a store.",
    "prune": "Remove old nightlies from a store.",
    "replay": "Build again exactly as a recorded run did.",
    "shell": "Open a target's build environment.",
    "exec": "Run one command in a target's build environment.",
    "bisect": "Find the first commit at which a job fails.",
    "image": "Build or push the container image.",
    "cache": "Show or trim the cache folder.",
    "init": "Write envs, jobs and a CI workflow for a project.",
    "doctor": "Say what this machine can do, and what it lacks.",
}


def overview() -> str:
    commands = "".join(f"\n  {name:9}{summary}" for name, summary in COMMANDS.items())
    return f"""\
Usage: wheelyard [OPTIONS] COMMAND [ARGS]...

  Takes a native Python project from a commit to published wheels.

Options:
  --version   Show the version and exit.
  -h, --help  Show this message and exit. Every command takes it too.

Commands:{commands}"""
