"""PEP 740 attestations. They bind a name and a hash, so no file is read to make them."""

import logging
from collections.abc import Sequence
from typing import TYPE_CHECKING

from wheelyard.config.settings import ReleaseSettings
from wheelyard.errors import WorkError
from wheelyard.record.run import Artifact
from wheelyard.release.publishers import trusted
from wheelyard.system import http, terminal
from wheelyard.system.retry import Transient, retrying

if TYPE_CHECKING:
    from wheelyard.release.publishers.package_index import PackageIndex

_AUDIENCE = "sigstore"
_TURN_OFF = "To publish without attestations, which cannot be added later, set WY_ATTESTATIONS=0."
# Those whose attestations both Sigstore and PyPI take. A GitLab of one's own is not among them.
_ISSUERS = (
    "https://token.actions.githubusercontent.com",
    "https://gitlab.com",
    "https://accounts.google.com",
)
_REQUESTS_FOR_A_CERTIFICATE = 10
# Its warnings would otherwise reach stderr unmasked.
logging.getLogger("sigstore").addHandler(logging.NullHandler())


def are_wanted(settings: ReleaseSettings, indexes: Sequence["PackageIndex"]) -> bool:
    """Raises if they are, and this job has no identity to sign with."""
    wanted = settings.attestations
    if wanted is None:
        issuers = {each.trusted.issuer for each in indexes if each.trusted}
        for issuer in issuers.difference(_ISSUERS):
            terminal.say(f"there will be no attestations: Sigstore does not know {issuer}")
        wanted = bool(issuers) and issuers.issubset(_ISSUERS)
    if wanted:
        _identity(settings)
    return wanted


def sign(artifacts: Sequence[Artifact], settings: ReleaseSettings) -> dict[str, bytes]:
    """By file name."""
    from pypi_attestations import Attestation, Distribution
    from sigstore.models import ClientTrustConfig
    from sigstore.oidc import IdentityToken
    from sigstore.sign import SigningContext

    signed: dict[str, bytes] = {}

    def sign_the_rest(token: str) -> None:
        trust = ClientTrustConfig.production()
        trust.force_tlog_version = 1  # An attestation cannot hold an entry of the newer log.
        with SigningContext.from_trust_config(trust).signer(IdentityToken(token)) as signer:
            for each in (each for each in artifacts if each.name not in signed):
                distribution = Distribution(name=each.name, digest=each.sha256)
                signed[each.name] = (
                    Attestation.sign(signer, distribution).model_dump_json().encode()
                )

    def attempt() -> None:
        # A new attempt has a new certificate, as one lasts ten minutes.
        token = _identity(settings)
        patience = settings.network_timeout * (_REQUESTS_FOR_A_CERTIFICATE + len(artifacts))
        try:
            http.interruptible(lambda: sign_the_rest(token), patience)
        except Exception as error:  # Sigstore's clients have no common base for their errors.
            raise Transient(
                f"Sigstore did not sign, and nothing was written: {error or repr(error)}",
                f"Run the command again. {_TURN_OFF}",
            ) from None

    with terminal.activity("making attestations"):
        retrying(attempt, pause=settings.retry_pause)
    return signed


def _identity(settings: ReleaseSettings) -> str:
    try:
        return trusted.identity_token(_AUDIENCE, settings)
    except WorkError as error:
        raise WorkError(
            f"attestations cannot be made: {error.message}", f"{error.hint} {_TURN_OFF}"
        ) from None
