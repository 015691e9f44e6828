// Issuing, rotating and revoking callers' keys.

import { call, getKeys } from "./api.js";
import { button, card, dialog, empty, field, form, h, heading, select, table } from "./dom.js";
import { count, dollars } from "./format.js";

/** @type {Record<string, string>} */
const PERIODS = { day: "a day", month: "a month", total: "in all" };

/** @param {{key: string}} issued */
function showSecret({ key }) {
  const secret = h("input", { readOnly: true, value: key, className: "secret", onfocus: () => secret.select() });
  const copy = button("Copy", async () => {
    secret.select();
    // A page that is not served over HTTPS has no clipboard, and a browser may refuse it.
    const copied = await navigator.clipboard?.writeText(key).then(
      () => true,
      () => false,
    );
    copy.textContent = copied ? "Copied" : "Press Ctrl+C";
  });
  const advice = h("p", "muted", "It is shown only now. Callers send it as a Bearer token.");
  return dialog("Copy the secret", ["Done"], advice, h("div", "row grow", field("Secret", secret), copy));
}

/** @param {Visit["redraw"]} redraw */
function issueForm(redraw) {
  const name = h("input", { required: true, maxLength: 100, placeholder: "Who will use it" });
  const usd = h("input", { type: "number", min: "0", step: "any", placeholder: "No limit" });
  const period = select(Object.entries(PERIODS), "month");
  const rpm = h("input", { type: "number", min: "1", placeholder: "No limit" });
  const issue = async () => {
    const budget = usd.value ? { usd: usd.valueAsNumber, period: period.value } : null;
    await showSecret(
      await call("POST", "keys", { name: name.value, budget, rpm: rpm.value ? rpm.valueAsNumber : null }),
    );
    await redraw();
  };
  const fields = [
    field("Name", name),
    field("Budget in USD", usd),
    field("Period", period),
    field("Tasks a minute", rpm),
  ];
  return form("Issue key", issue, h("div", "row grow", ...fields));
}

/** @param {Key} key @param {Visit["redraw"]} redraw */
function keyRow({ id, name, budget, rpm, combos, spent_usd: spent }, redraw) {
  /** @param {string} verb @param {string} effect @param {() => Promise<unknown>} work */
  const action = (verb, effect, work) => {
    const confirm = async () => {
      if ((await dialog(`${verb} “${name}”?`, ["Keep it", verb], h("p", "muted", effect))) !== verb) return;
      await work();
      await redraw();
    };
    return button(verb, confirm, { id: `${verb}-${id}`, ariaLabel: `${verb} ${name}`, className: "quiet" });
  };
  const rotate = () => call("POST", `keys/${id}/rotate`, { overlap_seconds: 3600 }).then(showSecret);
  const revoke = () => call("DELETE", `keys/${id}`);
  const used =
    budget &&
    h("meter", { ariaLabel: "Budget used", high: 0.8, optimum: 0, value: budget.usd ? spent / budget.usd : 1 });
  return [
    h("div", "", name, h("p", "muted", h("code", "", id))),
    h("div", "", dollars(spent), budget && ` of ${dollars(budget.usd)} ${PERIODS[budget.period]}`, used),
    rpm ? count(rpm) : "No limit",
    combos?.join(", ") ?? "All",
    h(
      "div",
      "row",
      action("Rotate", "It gets a new secret. The old one works for another hour.", rotate),
      action("Revoke", "It stops working within 5 seconds. This cannot be undone.", revoke),
    ),
  ];
}

/** @param {Visit} visit */
export async function keys({ redraw }) {
  const rows = (await getKeys()).map((key) => keyRow(key, redraw));
  return [
    heading("Keys"),
    card("Issue a key", issueForm(redraw)),
    rows.length
      ? table("Keys", ["Name", "Spent", "Tasks a minute", "Models", "Actions"], rows)
      : empty("No keys issued", "Give each caller a key of its own, to limit it and to see what it spends."),
  ];
}
