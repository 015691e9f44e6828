"""Asks through Microsoft Agent Framework, streamed and not, and prints both answers. Arguments: URL KEY PROMPT."""

import asyncio
import json
import sys

import httpx
from agent_framework_a2a import A2AAgent

url, key, prompt = sys.argv[1:]


async def main():
    client = httpx.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=600)
    agent = A2AAgent(name="waypost", url=f"{url}?answer=chunks", http_client=client)
    waited = await agent.run(prompt)
    streamed = [update.text async for update in agent.run(prompt, stream=True)]
    return [waited.text, "".join(streamed)]


print(json.dumps(asyncio.run(main())))
