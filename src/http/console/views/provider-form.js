// Adding a provider, or changing one.

import { api } from "../lib/api.js";
import { field, fieldRow, InputError, nameInput, select } from "../lib/controls.js";
import { formDialog } from "../lib/dialog.js";
import { fill, find, h, muted, note, problem } from "../lib/dom.js";
import { changeTable, overview, tableIn } from "../lib/server.js";
import { modelList } from "./model-list.js";
import { tryProvider } from "./trial.js";

/** No id has a space. */
const OWN_SERVER = "own server";
const WIRES = [
  ["openai", "OpenAI chat completions"],
  ["responses", "OpenAI Responses"],
  ["anthropic", "Anthropic"],
  ["gemini", "Gemini"],
];

/** @type {CatalogName[] | undefined} */
let catalogNames;

/** @param {string} id @returns {Promise<CatalogEntry>} */
const getCatalogEntry = (id) => api("GET", `catalog/${encodeURIComponent(id)}`);

/** Warns before the first change, after which edits to the deployed file no longer count. */
export const storedConfigWarning = () =>
  !overview.settings.configStored &&
  Object.keys(overview.config).length > 0 &&
  muted(
    "Saving a change stores a copy of the config, which takes the place of the deployed file. Config can undo that.",
  );

/** @param {CatalogEntry | null} entry @param {Provider} [provider] */
function apiKeyField(entry, provider) {
  const variable = entry?.keyVariables[0];
  const mayDoWithout = entry?.id === "amazon-bedrock" ? "Optional: without one, the AWS role signs" : "If it needs one";
  const whenEmpty = variable && entry.id !== "amazon-bedrock" ? `Or leave empty to use ${variable}` : mayDoWithout;
  const placeholder = provider?.keyVariable ? "Leave empty to keep its key" : whenEmpty;
  const input = h("input", { type: "password", autocomplete: "new-password", placeholder });
  const element = overview.keyStore
    ? field("API key", input, `It is kept in ${overview.keyStore}, and is never shown again.`)
    : note("warn", "This server cannot store keys. Set `WAYPOST_PROVIDER_SECRET_ID`, or give the key in a variable.");
  return { input, element };
}

/** @param {CatalogEntry | null} entry */
function urlHint(entry) {
  if (!entry) return "Up to and including the version, such as `/v1`.";
  const variable = entry.baseUrl?.match(/\$\{(\w+)\}/)?.[1];
  return variable
    ? `Write it out, or leave it empty if the server has \`${variable}\`.`
    : "Leave empty for the usual one.";
}

/**
 * The fields for one provider, and what saves them and gives its id.
 * @param {CatalogEntry | null} entry Null for a server of the operator's own.
 * @param {Provider} [provider] If it is configured already.
 */
function providerFields(entry, provider) {
  const seen = provider && tableIn(overview.config.providers, provider.id);
  const name = nameInput({ required: true, placeholder: "my-server" });
  const wire = select(WIRES, "openai");
  const isNewOwn = !entry && !provider;
  const usualUrl = entry ? (entry.baseUrl ?? "The usual one") : "https://llm.example.com/v1";
  const url = nameInput({ inputMode: "url", required: isNewOwn, placeholder: usualUrl, value: seen?.base_url ?? "" });
  const key = apiKeyField(entry, provider);
  const listed = Object.keys(seen?.models ?? {});
  const pooled = provider?.models.filter((model) => model.inPool).map((model) => model.name);
  const first = listed.length ? listed : (pooled ?? entry?.defaultModels ?? []);
  const models = modelList(entry, first, seen?.models ?? {}, provider?.models ?? []);

  const save = async () => {
    const id = provider?.id ?? entry?.id ?? name.value.trim();
    if (!/^[\w-][\w.-]{0,63}$/.test(id))
      throw new InputError(name, "use letters, digits, dots, dashes and underscores.");
    const secret = key.input.value.trim();
    const isMoved = url.value.trim() !== (seen?.base_url ?? "");
    const hasKeyElsewhere = provider?.keyVariable && isMoved && !secret;
    if (hasKeyElsewhere && URL.parse(url.value)?.origin !== URL.parse(seen?.base_url ?? usualUrl)?.origin) {
      throw new InputError(key.input, "a key is never sent on to a new address by itself. Enter it again.");
    }
    const config = {
      ...(isNewOwn && { wire: wire.value }),
      ...(isMoved && { base_url: url.value.trim() || null }),
      // The catalog's variable may go only to the catalog's address.
      ...(isMoved && !hasKeyElsewhere && { api_key_env: url.value.trim() && !secret ? "" : null }),
      models: models.read(),
    };
    const setup = { config, key: secret || undefined };
    await changeTable("providers", id, seen, async (version) => {
      /** @type {{warnings?: string[]}} */
      const { warnings = [] } = await api("PATCH", `providers/${id}`, setup, version);
      fill(find("#outcome"), ...warnings.map((warning) => note("warn", warning)));
    });
    return id;
  };
  const urlField = field("Base URL", url, urlHint(entry));
  const connection = isNewOwn
    ? [fieldRow(field("Name", name), field("API", wire)), urlField, key.element]
    : [key.element, urlField];
  return { elements: [...connection, models.element], save };
}

/** @param {CatalogName[]} names */
function providerChoice(names) {
  const taken = overview.providers.map((provider) => provider.catalogId);
  /** @param {CatalogName} entry */
  const option = ({ id, name }) => {
    const isTaken = taken.includes(id);
    return h("option", { value: id, disabled: isTaken }, isTaken ? `${name} (added)` : name);
  };
  const sorted = names.toSorted((a, b) => a.name.localeCompare(b.name));
  return h(
    "select",
    { required: true },
    new Option("Choose one…", ""),
    new Option("A server of your own", OWN_SERVER),
    h("optgroup", { label: "Common" }, ...sorted.filter((entry) => entry.isCommon).map(option)),
    h("optgroup", { label: "Others" }, ...sorted.filter((entry) => !entry.isCommon).map(option)),
  );
}

export async function addProvider() {
  catalogNames ??= /** @type {CatalogName[]} */ ((await api("GET", "catalog")).providers);
  const choice = providerChoice(catalogNames);
  const details = h("div", "stack");
  /** @type {ReturnType<typeof providerFields> | undefined} */
  let fields;
  choice.onchange = async () => {
    const chosen = choice.value;
    fields = undefined;
    fill(details);
    if (!chosen) return;
    try {
      const entry = chosen === OWN_SERVER ? null : await getCatalogEntry(chosen);
      if (chosen !== choice.value) return;
      fields = providerFields(entry);
      fill(details, ...fields.elements);
    } catch (error) {
      fill(details, problem(error));
    }
  };
  let id = "";
  const save = async () => {
    if (!fields) return false;
    id = await fields.save();
  };
  const content = [field("Provider", choice), details, storedConfigWarning()];
  if (await formDialog("Add a provider", "Save and try", save, content)) await tryProvider(id);
}

/** The form has no field for some things that a provider can lack, such as a project. @param {Provider} provider */
function lackNote({ missing }) {
  const elsewhere = "What has no field here is set in the server's variables, or on the Config screen.";
  return missing && note("warn", `It cannot be called, as ${missing}. ${elsewhere}`);
}

/** @param {string} id */
export async function editProvider(id) {
  const provider = overview.providers.find((provider) => provider.id === id);
  if (!provider) return;
  const { elements, save } = providerFields(
    provider.catalogId ? await getCatalogEntry(provider.catalogId) : null,
    provider,
  );
  const content = [lackNote(provider), ...elements, storedConfigWarning()];
  if (await formDialog(`Edit ${provider.name}`, "Save and try", save, content)) await tryProvider(id);
}
