// What the scripts of both versions share. Their arguments: URL KEY [BINDING].

export const [url, key, binding] = process.argv.slice(2);

export const withKey = { serviceParameters: { Authorization: `Bearer ${key}` } };

// Without the slash, these clients drop the stage and look for the card at the host's root.
export const discover = (factory) => factory.createFromUrl(`${url}/`);

export const failure = (call) =>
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
