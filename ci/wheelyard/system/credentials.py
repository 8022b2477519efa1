"""Keeps upload credentials away from project code."""

import re
from collections.abc import Mapping

_UPLOAD_CREDENTIALS = re.compile(
    r"TWINE_.*|UV_PUBLISH_.*|(TEST_?)?PYPI_.*(TOKEN|PASSWORD)|ACTIONS_ID_TOKEN_.*|CLOUDSDK_AUTH_.*"
    r"|GOOGLE_(APPLICATION_CREDENTIALS|GHA_CREDS_PATH|OAUTH_ACCESS_TOKEN|CREDENTIALS)"
)


def without_credentials(variables: Mapping[str, str]) -> dict[str, str]:
    return {k: v for k, v in variables.items() if not _UPLOAD_CREDENTIALS.fullmatch(k)}
