// Stacked bars of daily cost. They are plain boxes, so they fit any width and keep their text sharp.

import { h } from "../lib/dom.js";
import { day, dollars } from "../lib/format.js";

/** As many as style.css has colours for. */
const MOST_SERIES = 6;

/** @typedef {{name: string, costs: number[]}} Series A cost for each day. */

/** @param {Series[]} series @param {number} n */
const totalOn = (series, n) => series.reduce((sum, { costs }) => sum + costs[n], 0);

/** The least round number that is no less than `value`. @param {number} value */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/** @param {string[]} days @param {Series[]} all The largest first. */
export function chart(days, all) {
  const rest = { name: "Others", costs: days.map((_, n) => totalOn(all.slice(MOST_SERIES - 1), n)) };
  const series = all.length > MOST_SERIES ? [...all.slice(0, MOST_SERIES - 1), rest] : all;
  const totals = days.map((_, n) => totalOn(series, n));
  const peak = Math.max(...totals);
  const top = roundUp(peak || 1);

  const bars = days.map((date, n) => {
    const parts = series.map(({ costs }, colour) => {
      const part = h("div", `series-${colour}`);
      part.style.height = `${(100 * costs[n]) / top}%`;
      return part;
    });
    const lines = series.filter(({ costs }) => costs[n]).map(({ name, costs }) => `${name}: ${dollars(costs[n])}`);
    return h("div", { title: [`${day(date)}: ${dollars(totals[n])}`, ...lines].join("\n") }, ...parts);
  });
  const summary = `Cost by day. The most was ${dollars(peak)}, on ${day(days[totals.indexOf(peak)])}.`;
  const marks = [0, days.length >> 1, days.length - 1].map((n) => h("span", "", day(days[n])));
  const plot = h(
    "div",
    { className: "chart", role: "img", ariaLabel: summary },
    h("div", "scale", ...[top, top / 2, 0].map((usd) => h("span", "", dollars(usd)))),
    h("div", "bars", ...bars),
    h("div", "days", ...marks),
  );
  const legend = series.map(({ name }, colour) => h("li", "", h("span", `series-${colour}`), name));
  return h("div", "card", plot, h("ul", "legend", ...legend));
}
