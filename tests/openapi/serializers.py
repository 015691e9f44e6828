"""Loaded by schemathesis, which cannot otherwise write the config's media type."""

import schemathesis

schemathesis.serializer.alias("application/toml", "text/plain")
