// Tries a provider with a short call, and remembers how that went.

import { api } from "../lib/api.js";
import { messageOf, note } from "../lib/dom.js";
import { duration, moment } from "../lib/format.js";
import { redraw } from "../lib/screen.js";
import { costOf } from "./routing.js";

/** The colour and the words of each provider's last trial. @type {Map<string, [string, string]>} */
export const trials = new Map();

/** @param {string} id @param {string} [model] The provider's first, unless given. */
export async function tryProvider(id, model) {
  trials.set(id, ["busy", "Trying it with a short call…"]);
  await redraw();
  try {
    /** @type {Trial} */
    const { target, answer, error, latencyMs, report } = await api("POST", `providers/${id}/try`, { model });
    const success = `${target} answered in ${duration(latencyMs)} (${costOf(report)}): “${answer}”`;
    trials.set(id, error ? ["bad", `The try at ${moment(Date.now())} failed. ${error}`] : ["good", success]);
  } catch (error) {
    trials.set(id, ["bad", `It could not be tried. ${messageOf(error)}`]);
  }
  await redraw();
}

/** @param {string} id */
export function trialNote(id) {
  const trial = trials.get(id);
  return trial && Object.assign(note(...trial), { role: "status" });
}
