"""wheelyard's own image: its tag, and building, pulling and pushing it."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Collection, Sequence
from pathlib import Path

from wheelyard.config.settings import Settings
from wheelyard.errors import InfraError, UsageError
from wheelyard.record.run import CiContext
from wheelyard.runners import environment
from wheelyard.runners.engine import Engine, Image
from wheelyard.runners.indexes import pip_variables
from wheelyard.system import resources, retry, terminal
from wheelyard.system.files import locked, short_hash
from wheelyard.toolchain import locks
from wheelyard.toolchain.component import INSTALLER, Locked

TOOLCHAINS = Path("/opt/wheelyard/toolchains")
COMPONENTS_LABEL = "wheelyard.components"
_RECIPE = ("Dockerfile", "install-locks")
_INSTALLER_NEEDS = ("packageurl-python", "py-rattler", "requests")
_ATTEMPTS = 4
_TRANSFER_SECONDS = 3600
_FINAL_ANSWERS = ("manifest unknown", "not found", "denied", "unauthorized", "name unknown")


def own_name(settings: Settings, components: Collection[Locked]) -> str:
    return f"{settings.image_repository}:{_tag(settings, [each.key for each in components])}"


def _tag(settings: Settings, keys: Collection[str]) -> str:
    recipe = [(resources.DOCKER / name).read_text("utf-8") for name in _RECIPE]
    return short_hash(settings.base_image, *recipe, *sorted(set(keys)))


def has_registry(name: str) -> bool:
    host, slash, _ = name.partition("/")
    return bool(slash) and ("." in host or ":" in host)


def obtain(
    settings: Settings, components: Collection[Locked], whole_matrix: Collection[Locked] = ()
) -> Image:
    """Finds, pulls or builds an image. One job of many prefers the whole matrix's."""
    engine = Engine(settings.runner)
    if settings.image:
        if not (image := engine.inspect(settings.image)):
            failure = _transfer(engine, "pull", settings.image, settings)
            if not (image := engine.inspect(settings.image)):
                raise InfraError(f"cannot pull {settings.image}:\n{failure}", "Check WY_IMAGE.")
        return image
    names = dict.fromkeys(own_name(settings, each) for each in (whole_matrix, components) if each)
    for name in names:
        if image := engine.inspect(name):
            return image
    if image := _larger_local_image(engine, settings, components):
        return image
    return pull_or_build(settings, components, list(names))


def pull_or_build(
    settings: Settings, components: Collection[Locked], names: Sequence[str] = ()
) -> Image:
    engine = Engine(settings.runner)
    for name in filter(has_registry, names or [own_name(settings, components)]):
        if image := engine.inspect(name):
            return image
        if failure := _transfer(engine, "pull", name, settings):
            terminal.say(f"could not pull {name}: {failure.splitlines()[-1]}")
        elif image := engine.inspect(name):
            return image
    return build(settings, components)


def _larger_local_image(
    engine: Engine, settings: Settings, components: Collection[Locked]
) -> Image | None:
    listing = engine.call("images", "--format", "{{.Tag}}", settings.image_repository)
    for tag in listing.text.split():
        if image := engine.inspect(f"{settings.image_repository}:{tag}"):
            keys = image.labels.get(COMPONENTS_LABEL, "").split()
            # The tag shows that it was made from this base and this Dockerfile.
            if {each.key for each in components} <= set(keys) and tag == _tag(settings, keys):
                return image
    return None


def build(settings: Settings, components: Collection[Locked]) -> Image:
    from importlib.metadata import version

    engine, name = Engine(settings.runner), own_name(settings, components)
    with locked(settings.cache_dir / "image.lock"), tempfile.TemporaryDirectory() as folder:
        if image := engine.inspect(name):
            return image
        _fill_context(Path(folder), settings, components)
        arguments = {
            "BASE_IMAGE": settings.base_image,
            "REQUIREMENTS": " ".join(f"{name}=={version(name)}" for name in _INSTALLER_NEEDS),
            "COMPONENTS": " ".join(sorted({each.key for each in components})),
        }
        flags = [f"--build-arg={key}={value}" for key, value in arguments.items()]
        # Given by name, so that their values stay off the command line.
        flags += [f"--build-arg={proxy}" for proxy in environment.PROXIES if proxy in os.environ]
        networks = _networks(settings.container_args)
        flags += [f"--network={network}" for network in networks]
        flags += ["--layers"] if engine.is_podman else []
        # BuildKit knows no other networks. The classic builder joins any.
        is_custom = not set(networks) <= {"default", "host"}
        terminal.say(f"building the image {name}")
        with terminal.activity("building the image"):
            done = engine.call(
                *("build", "--force-rm", "--tag", name, *flags, folder),
                timeout=_TRANSFER_SECONDS,
                sink=len,
                env={"DOCKER_BUILDKIT": "0"} if is_custom else {},
            )
    if not done.ok or not (image := engine.inspect(name)):
        raise InfraError(
            f"building the image {done.ending}:\n{done.last_lines()}",
            "Check WY_BASE_IMAGE, and that containers reach the network (WY_CONTAINER_ARGS).",
        )
    return image


def push(settings: Settings, image: Image, ci: CiContext) -> list[str]:
    names = [image.name]
    if ci.pull_request:
        names.append(f"{settings.image_repository}:pr-{ci.pull_request}")
    elif ci.branch == settings.main_branch:
        names.append(f"{settings.image_repository}:latest")
    engine = Engine(settings.runner)
    for name in names:
        engine.call("tag", image.id, name)
        if failure := _transfer(engine, "push", name, settings):
            raise InfraError(f"cannot push {name}:\n{failure}", f"Try `{engine.program} login`.")
    return names


def require_pushable(settings: Settings) -> None:
    if settings.no_upload:
        raise UsageError("uploads are turned off", "Drop the no_upload env to push the image.")
    if not has_registry(settings.image_repository):
        raise UsageError(
            f"{settings.image_repository} names no registry",
            "Set WY_IMAGE_REPOSITORY to something like registry.example.com/team/builder.",
        )


def _transfer(engine: Engine, verb: str, name: str, settings: Settings) -> str:
    """Returns "", or why it failed."""
    terminal.say(f"{verb}ing {name}")

    def attempt() -> str:
        with terminal.activity(f"{verb}ing {name}"):
            done = engine.call(verb, name, timeout=_TRANSFER_SECONDS, sink=len)
        failure = "" if done.ok else done.last_lines(5) or str(done.ending)
        if failure and not any(answer in done.output.lower() for answer in _FINAL_ANSWERS):
            raise retry.Transient(failure)
        return failure

    try:
        return retry.retrying(attempt, pause=settings.retry_pause, attempts=_ATTEMPTS)
    except retry.Transient as error:
        return error.message


def _networks(arguments: Sequence[str]) -> list[str]:
    words = [part for word in arguments for part in word.split("=", 1)]
    named = [words[n + 1] for n, word in enumerate(words[:-1]) if word in ("--network", "--net")]
    return [network for network in named if network not in ("none", "bridge")]


def _fill_context(context: Path, settings: Settings, components: Collection[Locked]) -> None:
    for name in _RECIPE:
        shutil.copyfile(resources.DOCKER / name, context / name)
    shutil.copytree(INSTALLER, context / "installer", ignore=shutil.ignore_patterns("__pycache__"))
    for each in components:
        (context / each.component.layer).mkdir(exist_ok=True)
        (context / each.component.layer / f"{each.key}.json").write_bytes(each.recipe)
    network = context / "network"
    network.mkdir()
    given = pip_variables() | dict(os.environ)
    variables = {"MIRRORS": locks.mirrors(settings)}
    variables |= {k: given[k] for k in ("PIP_INDEX_URL", "PIP_TRUSTED_HOST") if k in given}
    variables |= environment.copy_certificates(given, network, Path("/network"))
    lines = (f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    (network / "env").write_text("".join(lines), "utf-8")
    # The layer cache goes by modes and times too, which must not depend on the caller.
    for path in context.rglob("*"):
        path.chmod(0o755 if path.is_dir() else 0o644)
        os.utime(path, (0, 0))
