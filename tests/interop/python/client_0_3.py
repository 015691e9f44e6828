"""Takes a2a-sdk 0.3 through a task's operations and prints what it saw. Arguments: URL KEY."""

import asyncio
import json

from a2a.client import AuthInterceptor, ClientConfig, ClientFactory, create_text_message_object
from a2a.types import TaskIdParams, TaskQueryParams, TaskStatusUpdateEvent
from common import URL, Key, failure


async def connect(*interceptors, streaming=False, polling=False):
    config = ClientConfig(streaming=streaming, polling=polling)
    return await ClientFactory.connect(URL, config, interceptors=list(interceptors))


async def send(client, text):
    [(task, _)] = [event async for event in client.send_message(create_text_message_object(content=text))]
    return task


def summary(task):
    text = "".join(part.root.text for artifact in task.artifacts or [] for part in artifact.parts)
    return {"state": task.status.state.value, "text": text}


async def follow(stream):
    """This client folds the updates into the task itself."""
    steps = [(summary(task), update) async for task, update in stream]
    texts = [task["text"] for task, update in steps if not isinstance(update, TaskStatusUpdateEvent)]
    return {"state": steps[-1][0]["state"], "texts": texts}


async def main():
    auth = AuthInterceptor(Key())
    client, poller = await connect(auth), await connect(auth, polling=True)
    streamer = await connect(auth, streaming=True)
    sent = await send(client, "hello")
    running = await send(poller, "one two three four five six, slowly")
    subscribed = await follow(streamer.resubscribe(TaskIdParams(id=running.id)))
    streamed = await follow(streamer.send_message(create_text_message_object(content="a\u2028b, slowly")))
    doomed = await send(poller, "slowly " * 100)
    return {
        "refused": await failure(send(await connect(), "hello")),
        "tags": (await client.get_card()).skills[0].tags,
        "sent": summary(sent),
        "got": summary(await client.get_task(TaskQueryParams(id=sent.id))),
        "missing": await failure(client.get_task(TaskQueryParams(id="missing"))),
        "streamed": streamed,
        "subscribed": subscribed,
        "late": await failure(follow(streamer.resubscribe(TaskIdParams(id=sent.id)))),
        "cancelled": summary(await client.cancel_task(TaskIdParams(id=doomed.id))),
        "uncancellable": await failure(client.cancel_task(TaskIdParams(id=sent.id))),
    }


print(json.dumps(asyncio.run(main())))
