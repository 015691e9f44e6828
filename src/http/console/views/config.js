// The config as text. The editor outlives a visit, so a draft survives other screens and an ended session.

import { api, hasStatus, ServerError, send } from "../lib/api.js";
import { button, changeButton, form } from "../lib/controls.js";
import { askFirst } from "../lib/dialog.js";
import { diffBlock } from "../lib/diff.js";
import { card, fill, h, heading, messageOf, muted, note, problem, saveFile, update } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { redraw } from "../lib/screen.js";
import { isViewer, overview } from "../lib/server.js";

const CHECK_AFTER_MS = 700;
/** A downloaded file names its version in its first line, as one from `waypost config pull` does. */
const VERSION_MARK = /^# waypost config version (\d+).*\n?/;

/** @typedef {{text: string, version: number}} ConfigVersion */

/** The latest version on the server. @type {ConfigVersion} */
let latestConfig = { text: "", version: -1 };
/** The version that the draft was made from. Its text is unknown if an older file was opened. @type {{text?: string, version: number}} */
let draftBase = latestConfig;
/** The version whose lines the conflict shows. */
let shownConflict = latestConfig;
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
      button("Download", downloadConfig, "quiet"),
      button("Discard changes", () => startDraft(latestConfig), "quiet"),
    ],
  ),
);

const hasDraft = () => editor.value !== draftBase.text;

/** A redeploy changes the deployed text, and not the version. */
const isBaseLatest = () => draftBase.version === latestConfig.version && draftBase.text === latestConfig.text;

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

/** @param {string[]} [warnings] */
const warningNotes = (warnings = []) => warnings.map((warning) => note("warn", warning));

async function checkDraft() {
  const text = editor.value;
  try {
    const { targets, warnings } = await api("PUT", "config?dry_run=true", text);
    const words = `The config is sound, with ${counted(targets.length, "model")}. It is not saved yet.`;
    if (text === editor.value && hasDraft()) fill(verdict, note("busy", words), ...warningNotes(warnings));
  } catch (error) {
    if (text === editor.value && !hasStatus(error, 401)) showConfigFault(error);
  }
}

/** @param {ConfigVersion} base */
function startDraft(base) {
  draftBase = base;
  editor.value = base.text;
  clearTimeout(checkTimer);
  numberLines();
  fill(verdict);
  fill(conflict);
  if (overview.settings.configFault) showConfigFault(overview.settings.configFault);
}

function downloadConfig() {
  saveFile("waypost.toml", new Blob([`# waypost config version ${draftBase.version}\n`, editor.value]));
}

async function openConfigFile() {
  const file = filePicker.files?.[0];
  if (!file) return;
  const text = withLineFeeds(await file.text());
  filePicker.value = "";
  const version = Number(text.match(VERSION_MARK)?.[1] ?? latestConfig.version);
  // Only a stored config has a version that stands for one text.
  const isKnown = version === latestConfig.version && overview.settings.configStored && VERSION_MARK.test(text);
  editor.value = text.replace(VERSION_MARK, "");
  const losesNothing = isKnown || !latestConfig.text || editor.value === latestConfig.text;
  draftBase = losesNothing ? latestConfig : { version };
  noteEdit();
  showConflict();
}

async function saveConfig() {
  const text = editor.value;
  clearTimeout(checkTimer);
  try {
    await readConfig();
    if (!isBaseLatest()) throw new ServerError(412, "The config has changed");
    const { version, warnings } = await api("PUT", "config", text, draftBase.version);
    latestConfig = { text, version };
    draftBase = latestConfig;
    const saved = note("good", `Saved as version ${version}. Every instance follows within 5 seconds.`);
    fill(verdict, saved, ...warningNotes(warnings));
  } catch (error) {
    if (hasStatus(error, 401)) return;
    const line = showConfigFault(
      hasStatus(error, 412) ? "Not saved, as that could undo someone else's change. See above." : error,
    );
    if (line) selectLine(line);
  }
  await redraw();
}

/** What has happened since the draft began, and the lines that it concerns. */
function conflictStory() {
  const { text, version } = latestConfig;
  const isNewer = version !== draftBase.version;
  const event = overview.settings.configStored
    ? `Someone else has saved version ${version}`
    : "The deployed config has changed";
  if (draftBase.text !== undefined) {
    const words = `${event} since you began. Copy what you need of the change:`;
    return [note("warn", words), diffBlock("Their change", draftBase.text, text)];
  }
  const age = isNewer ? `${event} since this file was downloaded.` : "This file may be older than the server's config.";
  return [
    note("warn", `${age} Saving it would make these changes:`),
    diffBlock("What saving changes", text, editor.value),
  ];
}

function showConflict() {
  if (isBaseLatest()) return fill(conflict);
  const keepMine = () => {
    draftBase = shownConflict;
    showConflict();
    noteEdit();
    editor.focus();
  };
  shownConflict = latestConfig;
  const choices = h(
    "div",
    "row",
    button("Take theirs", () => startDraft(latestConfig)),
    button("Go on with mine", keepMine),
  );
  update(conflict, h("div", "stack", ...conflictStory(), choices));
}

/** A text area gives its lines back with plain line feeds. @param {string} text */
const withLineFeeds = (text) => text.replace(/\r\n?/g, "\n");

async function readConfig() {
  const before = latestConfig;
  const response = await send("GET", "api/config");
  const whole = withLineFeeds(await response.text());
  // A pushed file keeps the mark of the version before it. A fault's line number counts that line.
  const text = overview.settings.configFault ? whole : whole.replace(VERSION_MARK, "");
  // A save that ended meanwhile is newer than this answer.
  if (latestConfig !== before) return;
  latestConfig = { text: text.trim() ? text : "", version: Number(response.headers.get("etag")?.match(/\d+/)?.[0]) };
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
  return card("The switch", h("div", "heading", muted(words), changeButton("Follow the deployment", follow)));
}

/** @type {View} */
export async function configView() {
  const { configStored } = overview.settings;
  if (!configStored || overview.configVersion !== latestConfig.version) await readConfig();
  if (isViewer()) {
    const text = h("pre", { ariaLabel: "Config", tabIndex: 0 }, latestConfig.text);
    return [heading("Config"), h("div", "card", text), switchOverrideCard()];
  }
  if (isBaseLatest() || hasDraft()) showConflict();
  else startDraft(latestConfig);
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
