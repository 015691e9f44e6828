// One answer in the playground: streamed as text, then formatted. If its stream breaks, its task is read instead.

import { cancelTask, getTask, hasStatus, isPassing, stream } from "../lib/api.js";
import { button } from "../lib/controls.js";
import { badge, fill, folded, h, link, muted, note, problem } from "../lib/dom.js";
import { address } from "../lib/filters.js";
import { formatted, plainText } from "../lib/markdown.js";
import { costOf, noticeOf, targetOf } from "./routing.js";
import { dataBlock, isRunning } from "./task.js";

const TASK_POLL_MS = 1000;
/** How often a cancelled task is read for the cost that its runner adds a moment later. */
const COST_POLLS = 5;

/** @typedef {{state: string, text: string, data: string[], routing: Routing}} Ending */

const pollPause = () => new Promise((resolve) => setTimeout(resolve, TASK_POLL_MS));

/** @param {Task} task @returns {Ending} */
function endingOf({ state, artifacts, metadata }) {
  /** @param {string} kind */
  const contents = (kind) => artifacts.filter(({ type }) => type === kind).map(({ content }) => content);
  return {
    state,
    text: contents("text").join("\n\n"),
    data: contents("json"),
    routing: { ...metadata, error: contents("error")[0] },
  };
}

export class AnswerCard {
  #id = "";
  #state = h("span", { role: "status" }, badge("working"));
  #cancel = button("Cancel", () => cancelTask(this.#id));
  #actions = h("div", "row");
  #text = Object.assign(plainText(""), { ariaBusy: "true" });
  #foot = h("div", "stack");
  element = h(
    "section",
    "card",
    h("div", "heading", h("h2", "", "Answer", this.#state), this.#actions),
    this.#text,
    this.#foot,
  );

  /** Throws if the call was refused before it had a task. @param {CallParams} params @returns {Promise<Ending>} */
  async run(params) {
    let ending;
    try {
      ending = await this.#stream(params);
    } catch (error) {
      if (!this.#id) throw error;
      ending = await this.#follow();
    }
    this.#text.removeAttribute("aria-busy");
    this.#cancel.remove();
    if (ending.state === "cancelled") await this.#awaitCost(ending);
    await this.#show(ending, !!params.metadata.response_format);
    return ending;
  }

  /** @param {CallParams} params @returns {Promise<Ending>} */
  async #stream(params) {
    /** @type {Ending} */
    const ending = { state: "", text: "", data: [], routing: {} };
    for await (const { task, chunk, metadata } of stream(params)) {
      const taskAddress = address("tasks", new URLSearchParams({ id: task.id }));
      if (!this.#id) fill(this.#actions, this.#cancel, link(taskAddress, "View task"));
      this.#id = task.id;
      if (chunk?.type === "text") this.#text.append(chunk.content);
      else if (chunk) ending.data.push(chunk.content);
      Object.assign(ending, { state: task.state, routing: metadata ?? {} });
    }
    return { ...ending, text: this.#text.textContent };
  }

  /** @returns {Promise<Ending>} */
  async #follow() {
    fill(this.#foot, note("warn", "The connection broke. Following the task instead…"));
    for (; ; await pollPause()) {
      try {
        const task = await getTask(this.#id);
        if (!task) throw new Error("The connection broke, and the task has expired since.");
        const ending = endingOf(task);
        if (!isRunning(task)) return ending;
        if (ending.text.length > this.#text.textContent.length) fill(this.#text, ending.text);
      } catch (error) {
        if (isPassing(error)) continue;
        const cause = hasStatus(error, 401)
          ? "The session ended before the answer did."
          : String(/** @type {Error} */ (error).message);
        return { state: "unknown", text: this.#text.textContent, data: [], routing: { error: cause } };
      }
    }
  }

  /** @param {Ending} ending */
  async #awaitCost(ending) {
    fill(this.#state, badge(ending.state));
    for (let polls = 0; polls < COST_POLLS && !costOf(ending.routing); polls++) {
      if (polls) await pollPause();
      const task = await getTask(this.#id).catch(() => undefined);
      ending.routing = task?.metadata ?? ending.routing;
    }
  }

  /** @param {Ending} ending @param {boolean} isJson */
  async #show({ state, text, data, routing }, isJson) {
    const body = isJson && text ? dataBlock(data[0] ?? text) : await formatted(text);
    this.#text.replaceWith(body);
    const otherData = isJson || routing.tool_calls ? [] : data;
    fill(this.#state, badge(state), routing.notice && badge("cut short"));
    fill(
      this.#foot,
      ...otherData.map((json) => folded("As data", dataBlock(json))),
      state !== "cancelled" && routing.error && problem(routing.error),
      routing.question && muted(routing.question),
      noticeOf(routing),
      routing.usage && muted(`${targetOf(routing)} · ${costOf(routing)}`),
    );
  }
}
