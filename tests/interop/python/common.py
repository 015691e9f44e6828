"""What the scripts of both versions of a2a-sdk share. Their first arguments: URL KEY."""

import sys

from a2a.client import CredentialService

URL, KEY = sys.argv[1:3]


class Key(CredentialService):
    async def get_credentials(self, security_scheme_name, context):
        return KEY


async def failure(call):
    try:
        await call
    except Exception as error:
        return f"{type(error).__name__}: {error}"
