// Takes @a2a-js/sdk 0.3 through a task's operations and prints what it saw.

import { randomUUID } from "node:crypto";
import { ClientFactory } from "a2a-0.3/client";
import { collect, discover, failure, growth, withKey } from "./common.js";

const request = (text, configuration) => ({
  message: { kind: "message", messageId: randomUUID(), role: "user", parts: [{ kind: "text", text }] },
  configuration,
});
const textOf = (artifacts) => artifacts.flatMap(({ parts }) => parts.map((part) => part.text)).join("");
const summary = (task) => ({ state: task.status.state, text: textOf(task.artifacts ?? []) });

async function follow(stream) {
  const [task, ...updates] = await collect(stream);
  return { state: updates.at(-1).status.state, texts: growth(task, updates, textOf) };
}

const client = await discover(new ClientFactory());
const sent = await client.sendMessage(request("hello"), withKey);
const running = await client.sendMessage(request("one two three four five six, slowly", { blocking: false }), withKey);
const subscribed = await follow(client.resubscribeTask({ id: running.id }, withKey));
const streamed = await follow(client.sendMessageStream(request("a\u2028b, slowly"), withKey));
const doomed = await client.sendMessage(request("slowly ".repeat(100), { blocking: false }), withKey);
const seen = {
  refused: await failure(client.sendMessage(request("hello"))),
  tags: (await client.getAgentCard(withKey)).skills[0].tags,
  sent: summary(sent),
  got: summary(await client.getTask({ id: sent.id }, withKey)),
  missing: await failure(client.getTask({ id: "missing" }, withKey)),
  streamed,
  subscribed,
  late: await failure(follow(client.resubscribeTask({ id: sent.id }, withKey))),
  cancelled: summary(await client.cancelTask({ id: doomed.id }, withKey)),
  uncancellable: await failure(client.cancelTask({ id: sent.id }, withKey)),
};
console.log(JSON.stringify(seen));
