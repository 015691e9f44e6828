// Reads typed numbers. A browser's own number field drops a comma, and so reads "0,05" as 5.

import { InputError } from "./controls.js";
import { h } from "./dom.js";

const LARGEST_WHOLE = 1_000_000_000;

/** @param {number | null | undefined} value @param {string} placeholder What an empty field means. */
export function numberInput(value, placeholder) {
  const text = value?.toLocaleString("en-US", { useGrouping: false, maximumFractionDigits: 12 }) ?? "";
  return h("input", { inputMode: "decimal", autocomplete: "off", placeholder, value: text });
}

/** A number of 0 or more, with a point or a comma; null if the field is empty. @param {HTMLInputElement} input */
export function readDecimal(input) {
  const text = input.value.trim().replace(/^\$\s*/, "");
  if (!text) return null;
  if (/^[1-9]\d{0,2},\d{3}$/.test(text)) {
    const readings = [text.replace(",", ""), Number(text.replace(",", "."))];
    throw new InputError(input, `“${text}” can be read in two ways. Write ${readings.join(" or ")}.`);
  }
  if (!/^(\d+[.,]?\d*|[.,]\d+)$/.test(text)) throw new InputError(input, "write a number such as 20 or 0.05.");
  return Number(text.replace(",", "."));
}

/** Null if the field is empty. @param {HTMLInputElement} input @param {number} [least] */
export function readWhole(input, least = 1) {
  const text = input.value.trim();
  if (!text) return null;
  const digits = /^[1-9]\d{0,2}([, ]\d{3})+$/.test(text) ? text.replace(/\D/g, "") : text;
  if (!/^\d+$/.test(digits) || Number(digits) < least) {
    throw new InputError(input, `write a whole number of ${least} or more.`);
  }
  if (Number(digits) > LARGEST_WHOLE) throw new InputError(input, "that is too large. The most is a billion.");
  return Number(digits);
}
