// The models in a provider's form: chosen from the catalog, or described by the operator.

import { button, checkbox, field, fieldRow, InputError, nameInput, ticked } from "../lib/controls.js";
import { h, muted } from "../lib/dom.js";
import { count, exactDollars } from "../lib/format.js";
import { numberInput, readDecimal, readWhole } from "../lib/numbers.js";
import { tableIn } from "../lib/server.js";

const ABILITIES = /** @type {const} */ ([
  ["tools", "Calls tools"],
  ["vision", "Reads images"],
  ["json_mode", "Gives JSON"],
]);

/** @param {ModelFacts} model */
export function priceText({ price }) {
  if (!price) return "price unknown";
  return price.input || price.output ? `${exactDollars(price.input)} in, ${exactDollars(price.output)} out` : "free";
}

/** @param {ModelFacts} model */
const modelSummary = (model) =>
  [model.tier, model.context && `${count(model.context)} tokens`, priceText(model)].filter(Boolean).join(" · ");

/** Fields for a model that the catalog does not know. @param {ModelTable} table @param {CatalogEntry | null} entry */
function modelDescription(table, entry) {
  const needsContext = entry !== null && !entry.selfHosted;
  const context = numberInput(table.context, needsContext ? "Required" : "Unknown");
  const usualPrice = table.free || entry?.selfHosted ? "Free" : "Unknown";
  const input = numberInput(table.price?.input, usualPrice);
  const output = numberInput(table.price?.output, usualPrice);
  const abilities = ABILITIES.map(([name, label]) => ({ name, label, box: checkbox(table[name]) }));
  const read = () => {
    const price = { input: readDecimal(input), output: readDecimal(output) };
    if ((price.input === null) !== (price.output === null)) {
      throw new InputError(price.input === null ? input : output, "give both prices, or neither.");
    }
    const tokens = readWhole(context);
    if (needsContext && !tokens) throw new InputError(context, "the catalog does not list this model, so give it.");
    const changed = abilities.filter(({ name, box }) => box.checked !== (table[name] ?? false));
    const isRepriced = price.input !== (table.price?.input ?? null) || price.output !== (table.price?.output ?? null);
    return {
      ...(tokens !== (table.context ?? null) && { context: tokens }),
      ...(isRepriced && { price: price.input === null ? null : price, free: null }),
      ...Object.fromEntries(changed.map(({ name, box }) => [name, box.checked])),
    };
  };
  const fields = [
    fieldRow(field("Context in tokens", context), field("Input price", input), field("Output price", output)),
    h("div", "row", ...abilities.map(({ label, box }) => ticked(label, box))),
  ];
  return { fields, read };
}

/**
 * @param {CatalogEntry | null} entry
 * @param {string[]} first The models that it starts with.
 * @param {Record<string, ModelTable>} tables What the config says of them.
 * @param {ModelFacts[]} inUse Their facts, with the config's laid over the catalog's.
 */
export function modelList(entry, first, tables, inUse) {
  /** What each model's row would change in its table. @type {Map<string, () => object>} */
  const rows = new Map();
  const list = h("ul", { className: "picked", ariaLabel: "Models" });
  const options = (entry?.models ?? []).map((model) => new Option(modelSummary(model), model.name));
  const typed = nameInput({ placeholder: options.length ? "Search the catalog" : "Its name at the provider" });
  typed.setAttribute("list", "catalog-models");

  /** @param {string} name */
  const addRow = (name) => {
    if (!name || rows.has(name)) return;
    const listed = entry?.selfHosted ? undefined : entry?.models.find((model) => model.name === name);
    const description = listed ? null : modelDescription(tableIn(tables, name) ?? {}, entry);
    const remove = () => {
      rows.delete(name);
      row.remove();
      typed.focus();
    };
    const known = listed && (inUse.find((model) => model.name === name) ?? listed);
    const title = h("div", "", h("code", "", name), known && muted(modelSummary(known)));
    const top = h(
      "div",
      "heading",
      title,
      button("Remove", remove, { ariaLabel: `Remove ${name}`, className: "quiet" }),
    );
    const row = h("li", "", top, ...(description?.fields ?? []));
    rows.set(name, description?.read ?? (() => ({})));
    list.append(row);
  };
  const addTyped = () => {
    addRow(typed.value.trim());
    typed.value = "";
  };
  typed.onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    addTyped();
  };
  first.forEach(addRow);

  /** A merge patch for the provider's `models`; undefined if nothing was changed. */
  const read = () => {
    addTyped();
    if (!rows.size) throw new InputError(typed, "a provider needs at least one.");
    const kept = [...rows].map(([name, readRow]) => /** @type {const} */ ([name, readRow()]));
    const areSame = kept.every(([name, changes]) => first.includes(name) && !Object.keys(changes).length);
    if (rows.size === first.length && areSame) return undefined;
    const removed = Object.keys(tables).filter((name) => !rows.has(name));
    return Object.fromEntries([...kept, ...removed.map((name) => [name, null])]);
  };
  const adder = h("div", "row grow", field("Add a model", typed), button("Add", addTyped));
  const hint = h(
    "p",
    "hint",
    "Prices are in USD for a million tokens. A model with no price cannot serve a key with a budget.",
  );
  const parts = [h("legend", "", "Models"), list, adder, h("datalist", { id: "catalog-models" }, ...options), hint];
  return { element: h("fieldset", "", ...parts), read };
}
