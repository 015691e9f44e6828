// One task, drawn again each second until it ends.

import { call, cancelTask } from "./api.js";
import { badge, button, card, facts, h, heading, problem, tone } from "./dom.js";
import { duration, moment } from "./format.js";
import { routingCards, timeline } from "./routing.js";

/** @param {Task["input"]["messages"][number]} message */
export const messageText = ({ content }) =>
  typeof content === "string" ? content : content.map((part) => part.text ?? `[${part.type}]`).join("\n");

/** Waits out a click or a selection, which a redraw would lose. @param {AbortSignal} signal @param {Visit["redraw"]} redraw */
function redrawSoon(signal, redraw) {
  setTimeout(() => {
    if (signal.aborted) return;
    if (document.querySelector("main :active") || getSelection()?.type === "Range") redrawSoon(signal, redraw);
    else redraw();
  }, 1000);
}

/** @param {Visit} visit */
export async function task({ query, signal, redraw }) {
  /** @type {{task: Task}} */
  const { task } = await call("GET", `a2a/tasks/${encodeURIComponent(query.get("id") ?? "")}`);
  const isLive = task.state === "submitted" || task.state === "working";
  if (isLive) redrawSoon(signal, redraw);

  const cancel = () => cancelTask(task.id).then(redraw);
  const summary = facts([
    ["State", badge(task.state)],
    ["Skill", task.skill],
    ["Key", task.owner],
    ["Created", moment(task.createdAt)],
    ["Expires", moment(task.expiresAt)],
    ["Id", h("code", "", task.id)],
  ]);
  const messages = task.input.messages.map((message) =>
    h("div", "", h("h3", "", message.role), h("div", "text", messageText(message))),
  );
  const artifacts = task.artifacts.map(({ type, content }) => {
    if (type !== "error") return h("div", "text", content);
    return task.state === "failed" ? problem(content) : h("p", "muted", content);
  });
  const events = task.events.map(({ state, timestamp, message }) => ({
    tone: tone(state),
    title: `${state} at +${duration(Date.parse(timestamp) - Date.parse(task.createdAt))}`,
    detail: message,
  }));
  const back = h("a", { id: "back", href: "#tasks" }, "All tasks");
  const answer = artifacts.length ? artifacts : [h("p", "muted", isLive ? "Nothing yet." : "It gave none.")];
  return [
    heading("Task", back, isLive && button("Cancel task", cancel, { id: "cancel", className: "danger" })),
    h("div", "card", summary),
    h(
      "div",
      "columns",
      h("div", "stack", card("Messages", ...messages), card("Answer", ...answer)),
      h("div", "stack", ...routingCards(task.metadata), card("Timeline", timeline(events))),
    ),
  ];
}
