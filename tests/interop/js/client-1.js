// Takes @a2a-js/sdk 1.x through every operation and prints what it saw.

import { randomUUID } from "node:crypto";
import { ListTasksRequest, SendMessageRequest, TaskPushNotificationConfig, TaskState } from "a2a-1";
import { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } from "a2a-1/client";
import { binding, collect, discover, growth, takeThroughTasks, url, withKey } from "./common.js";

const request = (text, configuration) =>
  SendMessageRequest.fromJSON({
    message: { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }] },
    configuration,
  });
const textOf = (artifacts) => artifacts.flatMap(({ parts }) => parts.map((part) => part.content.value)).join("");
const summary = (task) => ({ state: TaskState[task.status.state], text: textOf(task.artifacts) });

async function follow(stream) {
  const [task, ...updates] = (await collect(stream)).map((event) => event.payload.value);
  return { state: TaskState[updates.at(-1).status.state], texts: growth(task, updates, textOf) };
}

async function pageTwice(client) {
  const page = (pageToken) => client.listTasks(ListTasksRequest.fromJSON({ pageSize: 1, pageToken }), withKey);
  const first = await page();
  const second = await page(first.nextPageToken);
  return [...first.tasks, ...second.tasks].map((task) => TaskState[task.status.state]);
}

async function keepHook(client, taskId) {
  const urls = async () =>
    (await client.listTaskPushNotificationConfig({ taskId }, withKey)).configs.map((config) => config.url);
  const config = TaskPushNotificationConfig.fromJSON({ taskId, url: `${url}/hook`, token: "token" });
  const { id } = await client.createTaskPushNotificationConfig(config, withKey);
  const { token } = await client.getTaskPushNotificationConfig({ taskId, id }, withKey);
  const before = await urls();
  await client.deleteTaskPushNotificationConfig({ taskId, id }, withKey);
  return { token, before, after: await urls() };
}

const Transport = { JSONRPC: JsonRpcTransportFactory, "HTTP+JSON": RestTransportFactory }[binding];
const client = await discover(new ClientFactory({ transports: [new Transport()] }));
const withoutWaiting = { returnImmediately: true };
const { seen, completedId } = await takeThroughTasks(client, { request, withoutWaiting, summary, follow });
console.log(JSON.stringify({ ...seen, pages: await pageTwice(client), hook: await keepHook(client, completedId) }));
