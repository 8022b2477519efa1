"""Keeps upload credentials away from project code."""

import re
from collections.abc import Mapping

_UPLOAD_CREDENTIALS = re.compile(
    r"TWINE_.*|UV_PUBLISH_.*|(TEST_?)?PYPI_.*(TOKEN|PASSWORD)|ACTIONS_ID_TOKEN_.*|CLOUDSDK_AUTH_.*"
    r"|SIGSTORE_ID(ENTITY)?_TOKEN"
    r"|GOOGLE_(APPLICATION_CREDENTIALS|GHA_CREDS_PATH|OAUTH_ACCESS_TOKEN|CREDENTIALS)"
    r"|(GH|GITHUB)_(ENTERPRISE_)?(TOKEN|PAT)|ACTIONS_RUNTIME_TOKEN|(GL|GITLAB)_(\w+_)?TOKEN"
    r"|CI_(JOB_TOKEN|JOB_JWT.*|REPOSITORY_URL|(REGISTRY|DEPLOY|DEPENDENCY_PROXY)_PASSWORD)"
    r"|AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|(SESSION|SECURITY)_TOKEN|WEB_IDENTITY_TOKEN_FILE"
    r"|SHARED_CREDENTIALS_FILE|CONTAINER_(CREDENTIALS|AUTHORIZATION)_.*)"
)


def without_credentials(variables: Mapping[str, str]) -> dict[str, str]:
    return {k: v for k, v in variables.items() if not _UPLOAD_CREDENTIALS.fullmatch(k)}
