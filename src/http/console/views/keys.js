// Callers' keys: what each has spent and holds, and issuing, changing, rotating and revoking them.

import { api } from "../lib/api.js";
import { button, copyButton, field, rowButton, select } from "../lib/controls.js";
import { askFirst, formDialog } from "../lib/dialog.js";
import { badge, card, empty, figure, folded, h, heading, link, muted, note, table } from "../lib/dom.js";
import { address } from "../lib/filters.js";
import { counted, dollars, moment } from "../lib/format.js";
import { redraw } from "../lib/screen.js";
import { getKeys, overview } from "../lib/server.js";
import { budgetText, keyDialog } from "./key-form.js";

const OVERLAPS = [
  ["3600", "For another hour"],
  ["86400", "For another day"],
  ["0", "No longer: it has leaked"],
];

/** A new secret stays here until it is put away. In a dialog, a second Enter, Escape or Back would lose it. */
const newSecrets = h("div", "stack");

addEventListener("beforeunload", (event) => newSecrets.childElementCount && event.preventDefault());

/** @param {string} name @param {string} secret */
function keepSecret(name, secret) {
  const text = h("output", { className: "secret fills", ariaLabel: "Secret" }, secret);
  const putAway = () => {
    box.remove();
    return redraw();
  };
  const box = card(
    `The secret of “${name}”`,
    muted("Copy it now, as it cannot be shown again. Callers send it as a Bearer token."),
    h("div", "row", text, copyButton(text), button("I have stored it", putAway)),
  );
  box.classList.add("attention");
  newSecrets.prepend(box);
}

/** @param {boolean} hasSecret */
async function showOutcome(hasSecret) {
  await redraw();
  if (hasSecret) newSecrets.querySelector("button")?.focus();
}

async function issueKey() {
  /** @param {Limits} limits */
  const issue = async (limits) => keepSecret(limits.name, (await api("POST", "keys", limits)).key);
  await showOutcome(await keyDialog("Issue a key", "Issue key", issue));
}

/** @param {string} id */
async function editKey(id) {
  /** @type {Key} */
  const key = await api("GET", `keys/${id}`);
  // Only what was changed here is sent, which leaves another's change to the rest alone.
  /** @param {Limits} limits */
  const save = (limits) => {
    const before = new Map(Object.entries(key));
    const changes = Object.entries(limits).filter(
      ([name, value]) => JSON.stringify(value) !== JSON.stringify(before.get(name)),
    );
    return api("PATCH", `keys/${id}`, Object.fromEntries(changes));
  };
  await keyDialog(`Edit “${key.name}”`, "Save", save, key);
  await redraw();
}

/** @param {Key} key */
async function rotateKey({ id, name }) {
  const overlap = select(OVERLAPS);
  const rotate = async () => {
    keepSecret(name, (await api("POST", `keys/${id}/rotate`, { overlap_seconds: Number(overlap.value) })).key);
  };
  const hint = "For a leak, every earlier secret stops within 5 seconds.";
  const fields = [
    muted("It gets a new secret, and keeps its limits and spend."),
    field("The old secret works", overlap, hint),
  ];
  await showOutcome(await formDialog(`Rotate “${name}”?`, "Rotate", rotate, fields));
}

/** @param {Key} key */
async function stopOldSecrets({ id, name }) {
  const effect = "They stop within 5 seconds. The newest secret goes on working.";
  await askFirst(`Stop the old secrets of “${name}”?`, effect, "Stop them", () =>
    api("DELETE", `keys/${id}/old-secrets`),
  );
  await redraw();
}

/** @param {Key} key */
async function revokeKey({ id, name }) {
  const effect = "It stops working within 5 seconds, and keeps its name in spend and calls. This cannot be undone.";
  await askFirst(`Revoke “${name}”?`, effect, "Revoke", () => api("DELETE", `keys/${id}`));
  await redraw();
}

/** @param {Key} key */
function keyStanding(key) {
  const {
    id,
    name,
    status,
    left_usd: left,
    held_usd: held,
    last_refusal: refusal,
    old_secrets_until: oldSecrets,
  } = key;
  const emptied = held ? "budget all held" : "budget spent";
  const lastOld = oldSecrets.at(-1);
  const refusals = address("calls", new URLSearchParams({ key: id, outcome: "refused" }));
  const stop = button("Stop now", () => stopOldSecrets(key), {
    className: "linked",
    ariaLabel: `Stop old secrets of ${name}`,
  });
  const limit = refusal?.cause === "rate" ? "its rate" : "a budget";
  return h(
    "div",
    "",
    badge(status === "active" && left === 0 ? emptied : status),
    refusal &&
      h(
        "p",
        { className: "muted", title: refusal.message },
        link(refusals, `Refused by ${limit}`),
        ` on ${moment(refusal.at)}`,
      ),
    lastOld &&
      muted(`${oldSecrets.length > 1 ? "Old secrets work" : "An old secret works"} until ${moment(lastOld)}. `, stop),
  );
}

/** @param {Key} key */
function keyMoney({ budget, spent_usd: spent, held_usd: held, left_usd: left }) {
  const share = budget?.usd ? (spent + held) / budget.usd : 1;
  const rest = [held > 0 && `${dollars(held)} held by running calls`, left !== null && `${dollars(left)} left`];
  return h(
    "div",
    "",
    figure(dollars(spent)),
    " ",
    figure(budget ? `of ${budgetText(budget)}` : "this month"),
    budget && h("meter", { ariaLabel: "Budget spent or held", high: 0.8, optimum: 0, value: share }),
    muted(budget ? rest.filter(Boolean).join(", ") : "No budget"),
  );
}

/** @param {Key} key */
function keyRow(key) {
  const { id, name, rpm, combos, conductor, status, expires_at: expiry } = key;
  const limits = [
    rpm && `${counted(rpm, "call")} a minute`,
    combos && `Only ${combos.join(", ")}`,
    expiry && `${status === "expired" ? "Expired" : "Expires"} ${moment(expiry)}`,
    conductor && "May use Conductor",
  ].flatMap((limit) => (limit ? h("p", "", limit) : []));
  const actions = [
    rowButton("Edit", name, () => editKey(id)),
    rowButton("Rotate", name, () => rotateKey(key)),
    rowButton("Revoke", name, () => revokeKey(key)),
  ];
  return [
    h("div", "", link(address("calls", new URLSearchParams({ key: id })), name), muted(h("code", "", id))),
    keyStanding(key),
    keyMoney(key),
    h("div", "small", ...(limits.length ? limits : [muted("None")])),
    h("div", "row actions", ...actions),
  ];
}

/** @param {Key[]} revoked */
function revokedKeys(revoked) {
  const links = revoked.map(({ id, name }) =>
    h("li", "", link(address("spend", new URLSearchParams({ key: id })), name)),
  );
  return folded(counted(revoked.length, "revoked key"), h("ul", "bullets", ...links));
}

/** @type {View} */
export async function keysView() {
  const keys = await getKeys();
  const rows = keys.filter((key) => key.status !== "revoked").map(keyRow);
  const revoked = keys.filter((key) => key.status === "revoked");
  const openWarning =
    "This server is open: a call with no key is taken for the operator's, and has no limits. " +
    "Set `WAYPOST_ADMIN_KEY` to make callers use their keys.";
  return [
    heading("Keys", button("Issue a key", issueKey, "primary")),
    overview.open && note("warn", openWarning),
    newSecrets.childElementCount > 0 && newSecrets,
    rows.length
      ? table("Keys", ["Name", "State", "Spent", "Other limits", ""], rows)
      : empty("No keys issued", "Give each caller a key of its own, to limit it and to see what it spends."),
    revoked.length > 0 && revokedKeys(revoked),
  ];
}
