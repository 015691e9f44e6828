// What the scripts of both versions share. Their arguments: URL KEY [BINDING].

export const [url, key, binding] = process.argv.slice(2);

export const withKey = { serviceParameters: { Authorization: `Bearer ${key}` } };

// Without the slash, these clients drop the stage and look for the card at the host's root.
export const discover = (factory) => factory.createFromUrl(`${url}/`);

const failure = (call) =>
  call.then(
    () => null,
    (error) => `${error.name}: ${error.message} (${error.cause ?? "no cause"})`,
  );

export async function collect(stream) {
  const events = [];
  for await (const event of stream) events.push(event);
  return events;
}

// The answer in the first event, and after each chunk.
export function growth(task, updates, textOf) {
  const texts = [textOf(task.artifacts ?? [])];
  for (const { artifact, append } of updates.filter((update) => update.artifact)) {
    texts.push((append ? texts.at(-1) : "") + textOf([artifact]));
  }
  return texts;
}

// Makes the calls that both versions have. Gives what it saw, and the id of a task that has completed.
export async function takeThroughTasks(client, { request, withoutWaiting, summary, follow }) {
  const sent = await client.sendMessage(request("hello"), withKey);
  const running = await client.sendMessage(request("one two three four five six, slowly", withoutWaiting), withKey);
  const subscribed = await follow(client.resubscribeTask({ id: running.id }, withKey));
  const streamed = await follow(client.sendMessageStream(request("a\u2028b, slowly"), withKey));
  const doomed = await client.sendMessage(request("slowly ".repeat(100), withoutWaiting), withKey);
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
  return { seen, completedId: sent.id };
}
