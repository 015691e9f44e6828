// Calls to the server. The session is an HttpOnly cookie, so no script holds a credential.

/** The server's URL with its stage: this file is one folder below it. */
const BASE = new URL("..", import.meta.url);

/** Tells of an `expired` session. */
export const session = new EventTarget();

/** @param {string} method @param {string} path @param {object} [body] */
async function send(method, path, body) {
  const content = body && { headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(new URL(path, BASE), { method, ...content }).catch(() => {
    throw new Error("Cannot reach the server. Check the connection and try again.");
  });
  if (response.status === 401 && !path.startsWith("api/auth/")) session.dispatchEvent(new Event("expired"));
  if (!response.ok) throw await json_response(response);
  return response;
}

/** The cause in the words of a REST route, of JSON-RPC or of the gateway. @param {Response} response */
async function json_response(response) {
  const body = await response.json().catch(() => null);
  return new Error(body?.error?.message ?? body?.error ?? body?.message ?? `The server answered ${response.status}.`);
}

/** @param {string} method @param {string} path Below `api/`. @param {object} [body] */
export const call = async (method, path, body) => (await send(method, `api/${path}`, body)).json();

/** @param {string} id */
export const cancelTask = (id) => call("POST", `a2a/tasks/${encodeURIComponent(id)}/cancel`);

/** @returns {Promise<Settings>} */
export const getSettings = () => call("GET", "settings");

/** Empty while A2A is off. @returns {Promise<Skill[]>} */
export const getSkills = async () => (await call("GET", "a2a/status")).skills;

/** @returns {Promise<Provider[]>} */
export const getProviders = async () => (await call("GET", "providers")).providers;

/** @returns {Promise<Key[]>} */
export const getKeys = async () => (await call("GET", "keys")).keys;

/** Gives a function from a key's id to its name. Built-in and revoked keys go by their id. */
export async function getKeyNames() {
  const names = new Map((await getKeys()).map((key) => [key.id, key.name]));
  return (/** @type {string} */ id) => names.get(id) ?? id;
}

/** Sends a prompt and yields its frames, the last of which has `metadata`. @param {object} params @returns {AsyncGenerator<Frame>} */
export async function* stream(params) {
  const response = await send("POST", "a2a", { jsonrpc: "2.0", id: 1, method: "message/stream", params });
  if (!response.body || !response.headers.get("content-type")?.startsWith("text/event-stream")) {
    throw await json_response(response);
  }
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let unread = ""; ; ) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (value === undefined) throw new Error("The stream broke off. The task may still finish; look under Tasks.");
    const lines = (unread + value).split("\n");
    unread = lines.pop() ?? "";
    for (const line of lines.filter((line) => line.startsWith("data:"))) {
      const frame = JSON.parse(line.slice("data:".length)).params;
      yield frame;
      if (frame.metadata) return;
    }
  }
}
