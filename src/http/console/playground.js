// Sends a prompt and streams its answer. Its elements outlive a visit, so an answer goes on while other views show.

import { cancelTask, getProviders, getSettings, getSkills, stream } from "./api.js";
import { badge, button, card, field, fill, form, h, heading, problem, prose } from "./dom.js";
import { routingCards } from "./routing.js";

const ROUTING = "smart-routing";

const prompt = h("textarea", { rows: 4, required: true, placeholder: "Ask anything. Ctrl+Enter sends." });
const model = h("select");
const skill = h("select", { onchange: describeSkill });
const about = h("p", "muted");
const state = h("span", { role: "status" });
const actions = h("div", "row");
const answer = h("div", "text");
const ending = h("div");
const why = h("div", "stack");
const options = h("div", "row grow", field("Model or combo", model), field("Skill", skill));
const composer = form("Send", send, field("Prompt", prompt), options);
const reply = h("section", "card", h("div", "heading", h("h2", "", "Answer", state), actions), answer, ending);
/** @type {Skill[]} */
let skills = [];

prompt.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) composer.requestSubmit();
};
fill(ending, h("p", "muted", "The answer streams here."));
explain({});

/** @param {Routing} routing */
function explain(routing) {
  const cards = routingCards(routing);
  const promise = "When a model has answered, this shows why it was chosen, what it cost and any fallbacks.";
  fill(why, ...(cards.length ? cards : [card("Why this model", h("p", "muted", promise))]));
}

function describeSkill() {
  model.disabled = skill.value !== ROUTING;
  const other = skills.find(({ id }) => id === skill.value && id !== ROUTING);
  fill(about, ...(other ? prose(other.description) : []));
}

async function send() {
  const metadata = model.disabled ? {} : { model: model.value };
  const params = { skill: skill.value, messages: [{ role: "user", content: prompt.value }], metadata };
  for (const part of [answer, ending, actions]) fill(part);
  fill(state, badge("working"));
  explain({});
  answer.ariaBusy = "true";
  let id = "";
  const cancel = button("Cancel", () => cancelTask(id));
  try {
    for await (const { task, chunk, metadata: routing } of stream(params)) {
      if (!id) fill(actions, cancel, h("a", { href: `#tasks?id=${task.id}` }, "View task"));
      id = task.id;
      if (chunk) answer.append(chunk.type === "text" ? chunk.content : `\n${chunk.content}\n`);
      if (!routing) continue;
      fill(state, badge(task.state));
      fill(ending, task.state === "failed" && problem(routing.error), routing.question);
      explain(routing);
    }
  } catch (error) {
    fill(state);
    fill(ending, problem(error));
  }
  answer.ariaBusy = null;
  if (document.activeElement === cancel) prompt.focus();
  cancel.remove();
}

/** Replaces the options and keeps the choice. @param {HTMLSelectElement} control @param {string} usual @param {Child[]} choices */
function offer(control, usual, choices) {
  const chosen = control.value;
  fill(control, ...choices);
  control.value = [...control.options].some(({ value }) => value === chosen) ? chosen : usual;
}

export async function playground() {
  const [settings, providers, offered] = await Promise.all([getSettings(), getProviders(), getSkills()]);
  skills = offered;
  /** @param {string} label @param {string[]} names */
  const group = (label, names) => h("optgroup", { label }, ...names.map((name) => new Option(name)));
  offer(model, "auto", [
    group("Combos", settings.combos),
    ...providers.map(({ name, targets }) => group(name, targets)),
  ]);
  const choices = skills.length ? skills : [{ id: ROUTING, name: "Smart Routing" }];
  offer(
    skill,
    ROUTING,
    choices.map(({ id, name }) => new Option(name, id)),
  );
  describeSkill();
  const setUp = h("a", { href: "#providers" }, "Add one");
  return [
    heading("Playground"),
    !providers.length && h("p", "note warn", "No provider is configured, so no model can answer. ", setUp, "."),
    h("div", "columns", h("div", "stack", h("div", "card", composer, about), reply), why),
  ];
}
