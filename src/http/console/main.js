// The shell: who is logged in, the A2A switch, and which view the address names.

import { call, getSettings, session } from "./api.js";
import { button, fill, find, h, heading, problem } from "./dom.js";
import { keys } from "./keys.js";
import { login } from "./login.js";
import { playground } from "./playground.js";
import { providers } from "./providers.js";
import { spend } from "./spend.js";
import { task } from "./task.js";
import { tasks } from "./tasks.js";

/** @type {Map<string, (visit: Visit) => Promise<Child[]>>} */
const VIEWS = new Map(Object.entries({ playground, tasks, providers, spend, keys }));

const main = find("main");
const nav = find("nav");
let visit = new AbortController();
let shown = "";

/** @param {string} name */
const titled = (name) => name.replace(/^./, (letter) => letter.toUpperCase());

async function draw() {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  const [path = "", search] = location.hash.slice(1).split("?");
  const [name, query] = [VIEWS.has(path) ? path : "playground", new URLSearchParams(search)];
  const view = name === "tasks" && query.has("id") ? task : (VIEWS.get(name) ?? playground);
  main.ariaBusy = "true";
  const content = await view({ query, signal, redraw: draw }).catch((error) => [
    heading(titled(name), button("Try again", draw)),
    problem(error),
  ]);
  if (signal.aborted) return;

  const focused = document.activeElement;
  const isNew = shown !== view.name;
  shown = view.name;
  document.title = `${titled(name)} · waypost`;
  for (const link of nav.querySelectorAll("a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  fill(main, ...content);
  main.ariaBusy = null;
  if (isNew) find("#failure")?.remove();
  if (isNew || !focused?.isConnected) {
    (document.getElementById(focused?.id ?? "") ?? find("h1")).focus({ preventScroll: !isNew });
  }
}

/** @param {Settings} settings */
function a2aSwitch(settings) {
  const flip = async () => {
    show(await call("PATCH", "settings", { a2aEnabled: control.ariaChecked !== "true" }));
    await draw();
  };
  const control = button("A2A", flip, { role: "switch" });
  /** @param {Settings} now */
  const show = ({ a2aEnabled, configFault }) => {
    control.ariaChecked = String(a2aEnabled);
    fill(
      find("#notices"),
      !a2aEnabled && h("p", "note warn", "A2A is off, so new tasks are refused. Turn it on with the switch above."),
      configFault && h("p", "note bad", `The stored config is not in use: ${configFault}`),
    );
  };
  show(settings);
  return control;
}

async function logOut() {
  await call("POST", "auth/logout");
  // A fresh page holds none of the session's prompts.
  location.reload();
}

/** Takes away all that needs a session. @param {Child[]} content */
function showOnly(...content) {
  visit.abort();
  shown = "";
  window.onhashchange = null;
  for (const part of [nav, find("#controls"), find("#notices")]) fill(part);
  main.ariaBusy = null;
  fill(main, ...content);
  find("[type=password]")?.focus();
}

async function start() {
  try {
    const { operator, open } = await call("GET", "auth/status");
    if (!operator) return showOnly(login(start));
    fill(find("#controls"), a2aSwitch(await getSettings()), !open && button("Log out", logOut, "quiet"));
    fill(nav, ...[...VIEWS.keys()].map((name) => h("a", { href: `#${name}` }, titled(name))));
    window.onhashchange = draw;
    await draw();
  } catch (error) {
    showOnly(heading("The console cannot start", button("Try again", start)), problem(error));
  }
}

session.addEventListener("expired", () => showOnly(login(start)));
start();
