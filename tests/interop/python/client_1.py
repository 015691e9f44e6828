"""Takes a2a-sdk 1.x through every operation and prints what it saw. Arguments: URL KEY BINDING."""

import asyncio
import json
import sys
from uuid import uuid4

from a2a import types
from a2a.client import AuthInterceptor, ClientConfig, create_client
from common import URL, Key, failure

BINDING = sys.argv[3]


async def connect(*interceptors, streaming=False):
    config = ClientConfig(streaming=streaming, supported_protocol_bindings=[BINDING], use_client_preference=True)
    return await create_client(URL, config, list(interceptors))


def request(text, **configuration):
    message = types.Message(message_id=str(uuid4()), role=types.Role.ROLE_USER, parts=[types.Part(text=text)])
    return types.SendMessageRequest(message=message, configuration=types.SendMessageConfiguration(**configuration))


async def send(client, text, **configuration):
    [response] = [response async for response in client.send_message(request(text, **configuration))]
    return response.task


def text_of(artifacts):
    return "".join(part.text for artifact in artifacts for part in artifact.parts)


def state_of(status):
    return types.TaskState.Name(status.state)


def summary(task):
    return {"state": state_of(task.status), "text": text_of(task.artifacts)}


async def follow(stream):
    first, *updates = [event async for event in stream]
    chunks = [update.artifact_update for update in updates if update.HasField("artifact_update")]
    texts = [text_of(first.task.artifacts)]
    for chunk in chunks:
        texts.append((texts[-1] if chunk.append else "") + text_of([chunk.artifact]))
    return {"state": state_of(updates[-1].status_update.status), "texts": texts}


async def page_twice(client):
    first = await client.list_tasks(types.ListTasksRequest(page_size=1))
    second = await client.list_tasks(types.ListTasksRequest(page_size=1, page_token=first.next_page_token))
    return [state_of(task.status) for task in [*first.tasks, *second.tasks]]


async def keep_hook(client, task_id):
    async def urls():
        listed = await client.list_task_push_notification_configs(
            types.ListTaskPushNotificationConfigsRequest(task_id=task_id)
        )
        return [config.url for config in listed.configs]

    made = await client.create_task_push_notification_config(
        types.TaskPushNotificationConfig(task_id=task_id, url=f"{URL}/hook", token="token")
    )
    ids = {"task_id": task_id, "id": made.id}
    got = await client.get_task_push_notification_config(types.GetTaskPushNotificationConfigRequest(**ids))
    before = await urls()
    await client.delete_task_push_notification_config(types.DeleteTaskPushNotificationConfigRequest(**ids))
    return {"token": got.token, "before": before, "after": await urls()}


async def main():
    client, streamer = await connect(AuthInterceptor(Key())), await connect(AuthInterceptor(Key()), streaming=True)
    sent = await send(client, "hello")
    running = await send(client, "one two three four five six, slowly", return_immediately=True)
    subscribed = await follow(streamer.subscribe(types.SubscribeToTaskRequest(id=running.id)))
    streamed = await follow(streamer.send_message(request("a\u2028b, slowly")))
    doomed = await send(client, "slowly " * 100, return_immediately=True)
    card = await client.get_extended_agent_card(types.GetExtendedAgentCardRequest())
    return {
        "refused": await failure(send(await connect(), "hello")),
        "tags": list(card.skills[0].tags),
        "sent": summary(sent),
        "got": summary(await client.get_task(types.GetTaskRequest(id=sent.id))),
        "missing": await failure(client.get_task(types.GetTaskRequest(id="missing"))),
        "streamed": streamed,
        "subscribed": subscribed,
        "late": await failure(follow(streamer.subscribe(types.SubscribeToTaskRequest(id=sent.id)))),
        "cancelled": summary(await client.cancel_task(types.CancelTaskRequest(id=doomed.id))),
        "uncancellable": await failure(client.cancel_task(types.CancelTaskRequest(id=sent.id))),
        "pages": await page_twice(client),
        "hook": await keep_hook(client, sent.id),
    }


print(json.dumps(asyncio.run(main())))
