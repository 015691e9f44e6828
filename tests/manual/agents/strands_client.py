"""Asks through Strands, which always streams, and prints the answer. Arguments: URL KEY PROMPT."""

import json
import sys

import httpx
from a2a.client import ClientConfig
from strands.agent.a2a_agent import A2AAgent

url, key, prompt = sys.argv[1:]

client = httpx.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=600)
agent = A2AAgent(url, client_config=ClientConfig(httpx_client=client))
# Strands ends each block of text with a line break.
print(json.dumps([str(agent(prompt)).removesuffix("\n")]))
