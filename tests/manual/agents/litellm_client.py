"""Asks through LiteLLM's `a2a/` provider, streamed and not, and prints both answers. Arguments: URL KEY PROMPT."""

import json
import os
import sys

# LiteLLM would otherwise download its price list as it is imported.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
import litellm

url, key, prompt = sys.argv[1:]

options = {"api_base": f"{url}?answer=chunks", "api_key": key, "messages": [{"role": "user", "content": prompt}]}
waited = litellm.completion("a2a/waypost", **options)
streamed = [chunk.choices[0].delta.content or "" for chunk in litellm.completion("a2a/waypost", stream=True, **options)]
print(json.dumps([waited.choices[0].message.content, "".join(streamed)]))
