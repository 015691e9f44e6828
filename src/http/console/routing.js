// How a task was routed, as the playground and the task views show it.

import { card, facts, h, prose } from "./dom.js";
import { count, dollars } from "./format.js";

/** @type {Record<string, [string, string]>} */
const STEPS = {
  primary_selected: ["Tried first", "good"],
  fallback_needed: ["Failed", "bad"],
  fallback_selected: ["Fell back to", "good"],
  skipped: ["Skipped", ""],
  interrupted: ["Interrupted", "warn"],
};

/** A caller's own metadata may have put anything under these names. @param {unknown} value */
const text = (value) => (typeof value === "string" ? value : "");

/** @param {Routing | Step} routing */
export const target = ({ provider, model }) => text(provider) && text(model) && `${provider}/${model}`;

/** @param {Routing} routing */
export function cost({ cost_envelope: envelope }) {
  if (typeof envelope?.actual !== "number") return "";
  if (envelope.basis === "unpriced") return "price unknown";
  return `${envelope.basis === "estimated" ? "about " : ""}${dollars(envelope.actual)}`;
}

/** @param {{tone: string, title: string, detail?: string}[]} entries */
export const timeline = (entries) =>
  h(
    "ol",
    "timeline",
    ...entries.map(({ tone, title, detail }) => h("li", tone, title, detail && h("p", "muted", detail))),
  );

/** The cards that explain a routed task; none for any other. @param {Routing} routing */
export function routingCards(routing) {
  const explanation = text(routing.routing_explanation);
  if (!explanation) return [];
  const { usage, resilience_trace: trace } = routing;
  const counted = typeof usage?.prompt_tokens === "number" && typeof usage.completion_tokens === "number";
  const summary = facts([
    ["Model", target(routing)],
    ["Cost", cost(routing)],
    ["Tokens", counted && `${count(usage.prompt_tokens)} in, ${count(usage.completion_tokens)} out`],
  ]);
  const steps = (Array.isArray(trace) ? trace : []).filter(Boolean).map((step) => {
    const [verb, tone] = Object.hasOwn(STEPS, text(step.event)) ? STEPS[step.event] : [text(step.event), ""];
    return { tone, title: `${verb}: ${target(step)}`, detail: text(step.reason) };
  });
  return [
    card("Why this model", summary, h("p", "", ...prose(explanation))),
    steps.length > 0 && card("Resilience trace", timeline(steps)),
  ];
}
