// The list of tasks.

import { api } from "../lib/api.js";
import { badge, empty, figure, h, heading, link, muted, table } from "../lib/dom.js";
import { address, choiceFilter, filterBar, filtersOf, textFilter } from "../lib/filters.js";
import { count, duration, moment } from "../lib/format.js";
import { keyNames, overview } from "../lib/server.js";
import { costOf, targetOf } from "./routing.js";
import { partsOf, partText, stateOf } from "./task.js";

const TASKS_A_PAGE = 20;
const TASK_STATES = ["submitted", "working", "completed", "failed", "cancelled"];

/** @param {URLSearchParams} query */
function noTasks(query) {
  const life = `Tasks are kept for ${duration(overview.settings.taskTtlSeconds * 1000)} after they end. `;
  const id = query.get("search");
  if (id)
    return empty(
      "No task matches",
      life,
      link(address("calls", new URLSearchParams({ id })), "Look among the calls"),
      ".",
    );
  if (query.size) return empty("No task matches", link("#tasks", "Show all tasks"));
  return empty("No tasks now", life, "What came before is under ", link("#calls", "Calls"), ".");
}

/** @param {Task} task @param {URLSearchParams} query @param {Map<string, string>} names */
function taskRow(task, query, names) {
  const last = task.input.messages.at(-1);
  const text = (last ? partsOf(last) : []).map((part) => partText(part)).join(" ");
  return [
    h(
      "a",
      { href: address("tasks", query, { id: task.id }), className: "clip" },
      text.trim().slice(0, 120) || "No prompt",
    ),
    h("code", { className: "figure", title: task.id }, task.id.slice(0, 8)),
    h("div", "", badge(stateOf(task)), task.metadata.notice && muted("cut short")),
    targetOf(task.metadata) || task.skill,
    figure(costOf(task.metadata) || "–"),
    names.get(task.owner) ?? task.owner,
    figure(moment(task.createdAt)),
  ];
}

/** @type {View} */
export async function tasksView({ query }) {
  const asked = filtersOf(query, ["state", "skill", "offset"]);
  asked.set("id", query.get("search") ?? "");
  asked.set("limit", String(TASKS_A_PAGE));
  /** @type {TaskPage} */
  const page = await api("GET", `a2a/tasks?${asked}`);
  const names = await keyNames(page.tasks.map((task) => task.owner));
  const filters = filterBar(
    textFilter("Id", query, "search", "Any part of an id"),
    choiceFilter(
      "State",
      query,
      "state",
      TASK_STATES.map((state) => [state]),
    ),
    choiceFilter(
      "Skill",
      query,
      "skill",
      overview.skills.map(({ id }) => [id]),
    ),
  );
  if (!page.tasks.length) return [heading("Tasks"), filters, noTasks(query)];

  const rows = page.tasks.map((task) => taskRow(task, query, names));
  /** @param {string} label @param {number} offset */
  const turn = (label, offset) => link(address("tasks", query, { offset: offset ? String(offset) : "" }), label);
  const pager = h(
    "div",
    "row end",
    h("span", "muted", `${count(page.offset + 1)}–${count(page.offset + rows.length)} of ${count(page.total)}`),
    page.offset > 0 && turn("Newer", Math.max(0, page.offset - TASKS_A_PAGE)),
    page.nextOffset !== null && turn("Older", page.nextOffset),
  );
  const heads = ["Prompt", "Id", "State", "Model or skill", "Cost", "Key", "Created"];
  return [heading("Tasks"), filters, table("Tasks", heads, rows), pager];
}
