// Takes @a2a-js/sdk 0.3 through a task's operations and prints what it saw.

import { randomUUID } from "node:crypto";
import { ClientFactory } from "a2a-0.3/client";
import { collect, discover, growth, takeThroughTasks } from "./common.js";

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
const { seen } = await takeThroughTasks(client, { request, withoutWaiting: { blocking: false }, summary, follow });
console.log(JSON.stringify(seen));
