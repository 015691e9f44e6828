"""Asks waypost through Google ADK's own remote agent and prints the answer. Arguments: CARD_URL KEY PROMPT."""

import asyncio
import sys

import httpx
from google.adk.agents.remote_a2a_agent import RemoteA2aAgent
from google.adk.runners import InMemoryRunner

card_url, key, prompt = sys.argv[1:]

client = httpx.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=600)
agent = RemoteA2aAgent(name="waypost", agent_card=card_url, httpx_client=client)
events = asyncio.run(InMemoryRunner(agent).run_debug(prompt, quiet=True))
answers = [event.content for event in events if event.content and event.is_final_response()]
print("".join(part.text for answer in answers for part in answer.parts))
