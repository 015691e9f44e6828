// A key's name and limits: typed, repeated in words, and only then saved.

import { button, checkbox, field, fieldRow, InputError, select, ticked } from "../lib/controls.js";
import { formDialog } from "../lib/dialog.js";
import { facts, h, muted } from "../lib/dom.js";
import { counted, exactDollars, moment, utcDay } from "../lib/format.js";
import { numberInput, readDecimal, readWhole } from "../lib/numbers.js";
import { allTargets, overview } from "../lib/server.js";

/** @type {Record<string, string>} */
const PERIODS = { day: "a day", month: "a month", total: "in all" };

/** @param {Budget} budget */
export const budgetText = ({ usd, period }) => `${exactDollars(usd)} ${PERIODS[period]}`;

/** The last day of UTC on which a key works. @param {string | null | undefined} expiry */
const lastDayOf = (expiry) => (expiry ? utcDay(Date.parse(expiry) - 1) : "");

/** @param {Key} [key] */
function limitFields(key) {
  const name = h("input", { required: true, maxLength: 100, placeholder: "Who will use it", value: key?.name ?? "" });
  const usd = numberInput(key?.budget?.usd, "No limit");
  const period = select(Object.entries(PERIODS), key?.budget?.period ?? "month");
  const rpm = numberInput(key?.rpm, "No limit");
  const lastDay = h("input", { type: "date", value: lastDayOf(key?.expires_at) });
  const conductor = checkbox(key?.conductor);
  const scope = select(
    [
      ["", "Any model"],
      ["some", "Only those ticked"],
    ],
    key?.combos ? "some" : "",
  );
  // Its own come first and in their order, as the first takes the place of `auto`.
  const offered = new Set([
    ...(key?.combos ?? []),
    ...overview.settings.combos,
    ...allTargets().map(({ target }) => target),
  ]);
  const boxes = [...offered].map((name) => ({ name, box: checkbox(key?.combos?.includes(name)) }));
  const choices = h(
    "div",
    { className: "ticks", hidden: !scope.value },
    ...boxes.map(({ name, box }) => ticked(name, box)),
  );
  scope.onchange = () => choices.toggleAttribute("hidden", !scope.value);

  /** @returns {Limits} */
  const read = () => {
    if (!name.value.trim()) throw new InputError(name, "say who will use the key.");
    const amount = readDecimal(usd);
    const combos = scope.value ? boxes.filter(({ box }) => box.checked).map(({ name }) => name) : null;
    if (combos?.length === 0) throw new InputError(scope, "tick at least one, or allow any model.");
    const keepsExpiry = lastDay.value === lastDayOf(key?.expires_at);
    if (!keepsExpiry && lastDay.value && lastDay.value < utcDay(Date.now()))
      throw new InputError(lastDay, "that day has passed.");
    return {
      name: name.value.trim(),
      budget: amount === null ? null : { usd: amount, period: period.value },
      rpm: readWhole(rpm),
      combos,
      conductor: conductor.checked,
      expires_at: keepsExpiry ? (key?.expires_at ?? null) : lastDay.value || null,
    };
  };
  const element = h(
    "div",
    "stack",
    field("Name", name),
    fieldRow(field("Budget in USD", usd), field("Period", period)),
    fieldRow(field("Calls a minute", rpm), field("Last day, in UTC", lastDay)),
    field("Models", scope),
    choices,
    ticked("May hand jobs to Conductor", conductor),
  );
  return { element, read, first: name };
}

/** @param {Limits} limits */
function limitsInWords({ name, budget, rpm, combos, conductor, expires_at: expiry }) {
  const usual = combos && !combos.includes("auto") ? `; a call that names none gets ${combos[0]}` : "";
  const end = expiry?.length === 10 ? `At the end of ${expiry}, in UTC` : expiry && moment(expiry);
  return facts([
    ["Name", name],
    ["Budget", budget ? budgetText(budget) : "No limit"],
    ["Rate", rpm ? `${counted(rpm, "call")} a minute` : "No limit"],
    ["Models", combos ? `Only ${combos.join(", ")}${usual}` : "Any"],
    ["Expires", end || "Never"],
    ["Conductor", conductor ? "Allowed" : "Not allowed"],
  ]);
}

/**
 * @param {string} title @param {string} verb
 * @param {(limits: Limits) => Promise<unknown>} save
 * @param {Key} [key] The one to change.
 */
export function keyDialog(title, verb, save, key) {
  const fields = limitFields(key);
  const review = h("div", { className: "stack review", hidden: true });
  /** @type {Limits | undefined} */
  let reviewed;
  /** @param {Limits} [limits] Without them, it goes back to the fields. */
  const showReview = (limits) => {
    reviewed = limits;
    fields.element.hidden = !!limits;
    review.hidden = !limits;
    const submit = /** @type {HTMLElement} */ (review.closest("form")?.querySelector(".primary"));
    submit.textContent = limits ? verb : "Review";
    const back = h(
      "div",
      "",
      button("Change something", () => showReview(), "linked"),
    );
    if (limits) review.replaceChildren(muted("Is this right?"), limitsInWords(limits), back);
    (limits ? submit : fields.first).focus();
  };
  const proceed = () => {
    if (reviewed) return save(reviewed);
    showReview(fields.read());
    return false;
  };
  return formDialog(title, "Review", proceed, [fields.element, review]);
}
