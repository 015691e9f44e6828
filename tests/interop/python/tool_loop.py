"""Runs tool loops with a2a-sdk 1.x, each step through another URL, and prints how each went. Arguments: KEY PLAN.

Every model is taken through its loop twice: by sends over JSON-RPC, and by streams over HTTP+JSON.
"""

import asyncio
import json
import sys
from urllib.parse import urlsplit

import httpx
from a2a import types
from a2a.client import A2ACardResolver, ClientConfig, create_client
from a2a.helpers import get_data_parts, get_text_parts, new_data_message, new_text_message

KEY = sys.argv[1]
PLAN = json.loads(sys.argv[2])


async def connect(http, url, streaming):
    card = await A2ACardResolver(http, url).get_agent_card()
    # The card names the gateway's public host, which the stand-in serves on loopback.
    for interface in card.supported_interfaces:
        interface.url = urlsplit(url)._replace(path=urlsplit(interface.url).path).geturl()
    bindings = ["HTTP+JSON" if streaming else "JSONRPC"]
    config = ClientConfig(
        httpx_client=http, streaming=streaming, supported_protocol_bindings=bindings, use_client_preference=True
    )
    return await create_client(card, config)


async def send(client, request):
    """The task's id, and its status at the end of this step."""
    events = [event async for event in client.send_message(request)]
    last = events[-1].status_update if events[-1].HasField("status_update") else events[-1].task
    return events[0].task.id, last.status


def run_tool(call):
    content = f"Rain in {call['arguments']['city']}" if call["name"] == "weather" else "Noon"
    return {"id": call["id"], "content": content}


async def run_loop(clients, model):
    question = new_text_message(PLAN["question"], role=types.Role.ROLE_USER)
    request = types.SendMessageRequest(message=question, metadata={"model": model, **PLAN["options"]})
    states = []
    for client in clients:
        task_id, status = await send(client, request)
        states.append(types.TaskState.Name(status.state))
        if status.state != types.TaskState.TASK_STATE_INPUT_REQUIRED:
            break
        results = [run_tool(call) for call in get_data_parts(status.message.parts)[0]["tool_calls"]]
        message = new_data_message({"tool_results": results}, task_id=task_id, role=types.Role.ROLE_USER)
        request = types.SendMessageRequest(message=message)
    task = await clients[0].get_task(types.GetTaskRequest(id=task_id))
    text = "".join(text for artifact in task.artifacts for text in get_text_parts(artifact.parts))
    return {"states": states, "text": text, "cost": task.metadata["cost_envelope"]["actual"]}


async def main():
    loops = []
    async with httpx.AsyncClient(headers={"Authorization": f"Bearer {KEY}"}, timeout=90) as http:
        for streaming in (False, True):
            clients = [await connect(http, url, streaming) for url in PLAN["urls"]]
            loops += [await run_loop(clients, model) for model in PLAN["models"]]
    return loops


print(json.dumps(asyncio.run(main())))
