// The list of tasks.

import { call, getKeyNames, getSkills } from "./api.js";
import { badge, button, empty, filter, h, hashWith, heading, table } from "./dom.js";
import { count, moment } from "./format.js";
import { cost, target } from "./routing.js";
import { messageText } from "./task.js";

const PAGE = 20;
const STATES = ["submitted", "working", "completed", "failed", "cancelled"];

/** @param {Visit} visit */
export async function tasks({ query, redraw }) {
  const asked = new URLSearchParams([...query, ["limit", String(PAGE)]]);
  /** @type {[{tasks: Task[], total: number, offset: number, nextOffset: number | null}, Skill[], (id: string) => string]} */
  const [page, skills, nameOf] = await Promise.all([call("GET", `a2a/tasks?${asked}`), getSkills(), getKeyNames()]);
  const top = heading(
    "Tasks",
    filter("State", query, "state", [["", "Any"], ...STATES.map((state) => [state])]),
    filter("Skill", query, "skill", [["", "Any"], ...skills.map(({ id }) => [id])]),
    button("Refresh", redraw, { id: "refresh" }),
  );
  if (!page.tasks.length) {
    const advice = query.size
      ? empty("No task matches", h("a", { href: "#tasks" }, "Show all tasks"))
      : empty(
          "No tasks yet",
          "Tasks stay here until they expire. ",
          h("a", { href: "#playground" }, "Send a prompt"),
          ".",
        );
    return [top, advice];
  }
  const rows = page.tasks.map((task) => {
    const last = task.input.messages.at(-1);
    const title = (last && messageText(last).trim().slice(0, 120)) || task.id;
    return [
      h("a", { href: `#tasks?id=${task.id}`, className: "clip" }, title),
      badge(task.state),
      target(task.metadata) || task.skill,
      cost(task.metadata) || "–",
      nameOf(task.owner),
      moment(task.createdAt),
    ];
  });
  /** @param {string} label @param {number} offset */
  const turn = (label, offset) => h("a", { id: label, href: hashWith(query, { offset: String(offset) }) }, label);
  const pager = h(
    "div",
    "row end",
    h("span", "muted", `${count(page.offset + 1)}–${count(page.offset + rows.length)} of ${count(page.total)}`),
    page.offset > 0 && turn("Newer", Math.max(0, page.offset - PAGE)),
    page.nextOffset !== null && turn("Older", page.nextOffset),
  );
  return [top, table("Tasks", ["Prompt", "State", "Model or skill", "Cost", "Key", "Created"], rows), pager];
}
