"""Trusted publishing and attestations, with stand-ins only for the services themselves.

`Warehouse` answers as PyPI's source does, and also plays GitHub's token service. In place of
Sigstore, `LocalSigner` signs with a key of its own; all that comes before is the real libraries.
"""

import base64
import hashlib
import itertools
import json
import re
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import jwt
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import TypeAdapter
from pypi_attestations import Attestation, AttestationType
from sigstore import dsse

from support.http import Reply, json_reply
from support.services import Pypi, password_of

GITHUB, GITLAB = "https://token.actions.githubusercontent.com", "https://gitlab.com"
_numbers = itertools.count()


def identity(audience, issuer=GITHUB):
    now = int(time.time())
    claims = {"iss": issuer, "aud": audience, "sub": "team/demo", "iat": now, "exp": now + 3600}
    return jwt.encode(claims | {"jti": str(next(_numbers))}, "a key that nobody checks, " * 2)


def claims_of(token):
    return jwt.decode(token, options={"verify_signature": False})


def require_valid(attestation, name, digest):
    """What PyPI checks, short of Sigstore's chain and log."""
    statement, envelope = attestation.statement, attestation.envelope
    assert statement["subject"] == [{"name": name, "digest": {"sha256": digest}}]
    assert statement["predicateType"] == AttestationType.PYPI_PUBLISH_V1
    certificate = x509.load_der_x509_certificate(attestation.verification_material.certificate)
    signed = dsse._pae("application/vnd.in-toto+json", envelope.statement)
    certificate.public_key().verify(envelope.signature, signed, ec.ECDSA(hashes.SHA256()))


class Warehouse(Pypi):
    def reset(self):
        super().reset()
        self.used, self.minted, self.attested, self.has_publisher = set(), [], [], True

    def admits(self, request):
        return password_of(request) in (self.password, *self.minted)

    def answer(self, request):
        if request.path == "/github/token":
            assert request.headers["Authorization"] == "bearer request-token"
            return json_reply({"value": identity(request.query["audience"])})
        if request.path == "/_/oidc/audience":
            return json_reply({"audience": "testpypi"})
        if request.path == "/_/oidc/mint-token":
            return self._mint(claims_of(json.loads(request.body)["token"]))
        if given := re.search(rb'name="attestations"\r\n\r\n(.*?)\r\n--', request.body):
            if password_of(request) not in self.minted:
                return Reply(400, reason="Attestations are only supported when using Trusted...")
            (attestation,) = TypeAdapter(list[Attestation]).validate_json(given[1])
            name, data = re.search(
                rb'filename="([^"]+)"\r\n[^\r]+\r\n\r\n(.*)\r\n--\w+--', request.body, re.DOTALL
            ).groups()
            require_valid(attestation, name.decode(), hashlib.sha256(data).hexdigest())
            if not (self.folder / name.decode()).exists():
                self.attested.append(name.decode())
        return super().answer(request)

    def _mint(self, claims):
        assert claims["aud"] == "testpypi"
        if claims["jti"] in self.used or not self.has_publisher:
            code = "invalid-reuse-token" if self.has_publisher else "invalid-publisher"
            return json_reply({"errors": [{"code": code, "description": "no"}]}, 422)
        self.used.add(claims["jti"])
        self.minted.append(f"minted-token-{claims['jti']}")
        return json_reply({"success": True, "token": self.minted[-1]})

    @property
    def github_job(self):
        return {
            "GITHUB_ACTIONS": "true",
            "ACTIONS_ID_TOKEN_REQUEST_URL": f"{self.url}/github/token",
            "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "request-token",
        }


class LocalSigner:
    def __init__(self):
        self.signed, self.failures = [], 0
        self._key, name, now = (
            ec.generate_private_key(ec.SECP256R1()),
            x509.Name([]),
            datetime.now(UTC),
        )
        self._certificate = x509.CertificateBuilder(
            name, name, self._key.public_key(), 1, now, now + timedelta(minutes=10)
        ).sign(self._key, hashes.SHA256())

    def for_trust(self, trust):
        assert trust.force_tlog_version == 1
        return self

    @contextmanager
    def signer(self, token):
        assert claims_of(str(token))["aud"] == "sigstore"
        yield self

    def sign_dsse(self, statement):
        if self.failures:
            self.failures -= 1
            raise ConnectionError("the log is away")
        self.signed.append(statement)
        entry = {"logIndex": "1", "canonicalizedBody": base64.b64encode(b"{}").decode()}
        return SimpleNamespace(
            signing_certificate=self._certificate,
            _inner=SimpleNamespace(dsse_envelope=dsse._sign(self._key, statement)._inner),
            log_entry=SimpleNamespace(_inner=SimpleNamespace(to_dict=lambda: entry)),
        )


def stand_in(patch, upload_url):
    """Has twine take the URL for TestPyPI's, and keeps Sigstore and Google's metadata unasked."""
    signer = LocalSigner()
    patch.setattr("twine.utils.TEST_REPOSITORY", upload_url)
    patch.setattr("id._internal.oidc.ambient.detect_gcp", lambda _: None)
    patch.setattr("sigstore.models.ClientTrustConfig.production", SimpleNamespace)
    patch.setattr("sigstore.sign.SigningContext.from_trust_config", signer.for_trust)
    return signer
