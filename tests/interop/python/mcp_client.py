"""The official MCP client, once as it connects by default and once with the older handshake. Prints what each saw."""

import asyncio
import json
import sys

import httpx2
from jsonschema import Draft202012Validator
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

URL, KEY = sys.argv[1:]


async def visit(mode):
    progress = []

    async def on_progress(done, *_):
        progress.append(done)

    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {KEY}"}, timeout=90)
    async with http, Client(streamable_http_client(URL, http_client=http), mode=mode) as client:
        tools = (await client.list_tools()).tools
        for tool in tools:
            Draft202012Validator.check_schema(tool.input_schema)
        answer = await client.call_tool("smart-routing", {"prompt": "Hi", "model": "a/one"})
        custom = await client.call_tool("word-count", {"prompt": "one two three"})
        slow = await client.call_tool(
            "smart-routing", {"prompt": "Hi", "model": "b/two"}, progress_callback=on_progress
        )
        refused = await client.call_tool("smart-routing", {"prompt": "Hi", "model": "nobody/nothing"})
        unknown = None
        try:
            await client.call_tool("nothing", {})
        except MCPError as error:
            unknown = error.code
        return {
            "version": client.protocol_version,
            "tools": [tool.name for tool in tools],
            "answer": answer.content[0].text,
            "cost": answer.structured_content["metadata"]["cost_envelope"]["actual"],
            "custom": custom.content[0].text,
            "slow": slow.content[0].text,
            "progressed": bool(progress),
            "refused": refused.is_error,
            "unknown": unknown,
        }


async def main():
    print(json.dumps(await asyncio.gather(visit("auto"), visit("legacy"))))


asyncio.run(main())
