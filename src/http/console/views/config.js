// The config as text. The editor outlives a visit, so a draft survives other screens and an ended session.

import { api, hasStatus, send } from "../lib/api.js";
import { button, form } from "../lib/controls.js";
import { askFirst } from "../lib/dialog.js";
import { card, fill, h, heading, messageOf, muted, note, problem, saveFile, update } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { redraw } from "../lib/screen.js";
import { overview } from "../lib/server.js";

const CHECK_AFTER_MS = 700;

/** The version that the draft was made from. */
let draftBase = { text: "", version: -1 };
/** The latest version on the server. */
let latestConfig = draftBase;
let checkTimer = 0;

const editor = h("textarea", {
  ariaLabel: "Config",
  wrap: "off",
  spellcheck: false,
  autocapitalize: "off",
  placeholder: "[providers.openai]",
  oninput: noteEdit,
});
const lineNumbers = h("div", { className: "line-numbers", ariaHidden: "true" });
const verdict = h("div", { className: "verdict", role: "status" });
const conflict = h("div");
const filePicker = h("input", { type: "file", accept: ".toml,text/plain", hidden: true, onchange: openConfigFile });
const editorCard = h(
  "div",
  "card",
  conflict,
  form(
    "Save",
    saveConfig,
    [h("div", "editor", lineNumbers, editor), verdict, filePicker],
    [
      button("Open a file", () => filePicker.click(), "quiet"),
      button("Download", () => saveFile("waypost.toml", new Blob([editor.value])), "quiet"),
      button("Discard changes", () => startDraft(latestConfig), "quiet"),
    ],
  ),
);

const hasDraft = () => editor.value !== draftBase.text;

addEventListener("beforeunload", (event) => hasDraft() && event.preventDefault());

/** @param {number} [faultyLine] */
function numberLines(faultyLine) {
  editor.rows = Math.max(12, editor.value.split("\n").length + 1);
  const numbers = editor.value.split("\n").map((_, n) => h("div", n + 1 === faultyLine ? "faulty" : "", String(n + 1)));
  fill(lineNumbers, ...numbers);
  editor.ariaInvalid = faultyLine ? "true" : null;
}

/** @param {number} line */
function selectLine(line) {
  const lines = editor.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0);
  editor.focus({ preventScroll: true });
  editor.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
  lineNumbers.children[line - 1]?.scrollIntoView({ block: "center" });
}

/** Gives the line at fault, if the error names one. @param {unknown} error */
function showConfigFault(error) {
  const line = Number(messageOf(error).match(/^line (\d+): /)?.[1]);
  const fault = problem(messageOf(error).replace(/^line/, "Line"));
  if (line)
    fault.append(
      " ",
      button(`Go to line ${line}`, () => selectLine(line), "linked"),
    );
  fill(verdict, fault);
  numberLines(line);
  return line;
}

function noteEdit() {
  numberLines();
  fill(verdict);
  clearTimeout(checkTimer);
  checkTimer = setTimeout(checkDraft, CHECK_AFTER_MS);
}

async function checkDraft() {
  const text = editor.value;
  try {
    const { targets } = await api("PUT", "config?dry_run=true", text);
    const words = `The config is sound, with ${counted(targets.length, "model")}. It is not saved yet.`;
    if (text === editor.value && hasDraft()) fill(verdict, note("busy", words));
  } catch (error) {
    if (text === editor.value && !hasStatus(error, 401)) showConfigFault(error);
  }
}

/** @param {typeof draftBase} base */
function startDraft(base) {
  draftBase = base;
  editor.value = base.text;
  clearTimeout(checkTimer);
  numberLines();
  fill(verdict);
  fill(conflict);
  if (overview.settings.configFault) showConfigFault(overview.settings.configFault);
}

async function openConfigFile() {
  const file = filePicker.files?.[0];
  if (!file) return;
  editor.value = (await file.text()).replace(/^# waypost config version .*\r?\n/, "");
  filePicker.value = "";
  noteEdit();
}

async function saveConfig() {
  const text = editor.value;
  clearTimeout(checkTimer);
  try {
    const { version } = await api("PUT", "config", text, draftBase.version);
    draftBase = { text, version };
    latestConfig = draftBase;
    fill(verdict, note("good", `Saved as version ${version}. Every instance follows within 5 seconds.`));
  } catch (error) {
    if (hasStatus(error, 401)) return;
    const line = showConfigFault(
      hasStatus(error, 412) ? "Not saved: someone else has changed the config. See above." : error,
    );
    if (line) selectLine(line);
  }
  await redraw();
}

/** The lines between what two texts start and end with alike. @param {string} before @param {string} after */
function changedLines(before, after) {
  const old = before.split("\n");
  const now = after.split("\n");
  while (old.length && old[0] === now[0]) for (const lines of [old, now]) lines.shift();
  while (old.length && old.at(-1) === now.at(-1)) for (const lines of [old, now]) lines.pop();
  return [...old.map((line) => h("del", "", `- ${line}\n`)), ...now.map((line) => h("ins", "", `+ ${line}\n`))];
}

function conflictNote() {
  const theirs = latestConfig;
  const keepMine = () => {
    draftBase = theirs;
    fill(conflict);
    noteEdit();
    editor.focus();
  };
  return h(
    "div",
    "stack",
    note(
      "warn",
      `Someone else has saved version ${theirs.version} since you began. Copy what you need of their change:`,
    ),
    h("pre", { ariaLabel: "Their change", tabIndex: 0 }, ...changedLines(draftBase.text, theirs.text)),
    h(
      "div",
      "row",
      button("Take theirs", () => startDraft(theirs)),
      button("Go on with mine", keepMine),
    ),
  );
}

async function readConfig() {
  const response = await send("GET", "api/config");
  // A text area gives its lines back with plain line feeds.
  const text = (await response.text()).replace(/\r\n?/g, "\n");
  return { text: text.trim() ? text : "", version: Number(response.headers.get("etag")?.match(/\d+/)?.[0]) };
}

async function dropStoredConfig() {
  const effect = "The stored config is deleted, with the providers and combos that only it has. Stored keys stay.";
  const { version } = latestConfig;
  await askFirst("Go back to the deployed config?", effect, "Go back", () =>
    api("DELETE", "config", undefined, version),
  );
  await redraw();
}

function switchOverrideCard() {
  const { a2aEnabled, deployedEnabled } = overview.settings;
  if (a2aEnabled === deployedEnabled) return null;
  const follow = () => api("PATCH", "settings", { a2aEnabled: null }).then(redraw);
  const words = `It was turned ${a2aEnabled ? "on" : "off"} here, which wins over what the deployment says.`;
  return card("The A2A switch", h("div", "heading", muted(words), button("Follow the deployment", follow)));
}

/** @type {View} */
export async function configView() {
  if (overview.configVersion > latestConfig.version) latestConfig = await readConfig();
  if (latestConfig.version === draftBase.version) fill(conflict);
  else if (hasDraft()) update(conflict, conflictNote());
  else startDraft(latestConfig);
  const { configStored } = overview.settings;
  const source = configStored
    ? `Version ${latestConfig.version} is stored, and takes the place of the deployed file.`
    : "This is the deployed config. Saving stores a copy, which takes its place.";
  return [
    heading("Config", configStored && button("Go back to the deployed config", dropStoredConfig)),
    muted(`${source} Keys never go in it.`),
    editorCard,
    switchOverrideCard(),
  ];
}
