// Modal dialogs. They belong to the screen that opened them, and close when it is left.

import { button, form } from "./controls.js";
import { h, muted, prose } from "./dom.js";

export function closeDialogs() {
  for (const box of document.querySelectorAll("dialog")) box.close();
}

/**
 * Shows a form until `work` has succeeded, or it is dismissed. Resolves to whether it succeeded.
 * @param {string} title @param {string} label Of its button.
 * @param {() => unknown} work Returns false to keep the form open.
 * @param {Child[]} fields @param {string} [dismissal]
 * @returns {Promise<boolean>}
 */
export function formDialog(title, label, work, fields, dismissal = "Cancel") {
  const box = h("dialog", { ariaLabel: title, className: "card" }, h("h2", "", title));
  /** @type {Promise<unknown>} */
  let outcome = Promise.resolve(false);
  const submit = async () => {
    const working = (async () => (await work()) !== false)();
    outcome = working.catch(() => false);
    if (await working) box.close();
  };
  const dismiss = button(dismissal, () => box.close());
  box.append(form(label, submit, fields, [dismiss]));
  document.body.append(box);
  box.showModal();
  return new Promise((resolve) => {
    box.onclose = () => {
      box.remove();
      // Work that is under way when the dialog is dismissed still counts.
      resolve(outcome.then(Boolean));
    };
  });
}

/** Asks before `work`. The focus starts on the way out. @param {string} title @param {string} effect @param {string} verb @param {() => unknown} work */
export const askFirst = (title, effect, verb, work) =>
  formDialog(title, verb, work, [muted(...prose(effect))], "Keep it");
