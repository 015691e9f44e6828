// Spend over time, by model, key or day.

import { call, getKeyNames, getSettings } from "./api.js";
import { chart } from "./chart.js";
import { empty, facts, filter, h, heading, table } from "./dom.js";
import { count, dollars } from "./format.js";

const SPANS = ["7", "30", "90"];
const GROUPS = /** @type {const} */ ({ target: "Model", key: "Key", day: "Day" });
const COUNTERS = /** @type {const} */ (["requests", "errors", "tokens"]);
const DAY_MS = 86_400_000;

/** @param {UsageRow[]} rows @param {typeof COUNTERS[number] | "unpriced" | "cost_usd"} [counter] */
const sum = (rows, counter = "cost_usd") => rows.reduce((total, row) => total + row[counter], 0);

/** Days from the newest, and all else from the dearest. @param {UsageRow[]} rows @param {keyof typeof GROUPS} by */
function grouped(rows, by) {
  const groups = [...Map.groupBy(rows, (row) => row[by])];
  return groups.sort(([a, ofA], [b, ofB]) => (by === "day" ? b.localeCompare(a) : sum(ofB) - sum(ofA)));
}

/** @param {Visit} visit */
export async function spend({ query }) {
  const span = SPANS.find((days) => days === query.get("days")) ?? "30";
  const by = /** @type {const} */ (["key", "day"]).find((group) => group === query.get("by")) ?? "target";
  /** @type {[{since: string, rows: UsageRow[]}, Settings, (id: string) => string]} */
  const [{ since, rows }, { dailyBudgetUsd }, keyName] = await Promise.all([
    call("GET", `usage?days=${span}`),
    getSettings(),
    getKeyNames(),
  ]);
  const spans = SPANS.map((days) => [days, `Last ${days} days`]);
  const top = heading(
    "Spend",
    filter("Period", query, "days", spans, span),
    filter("Group by", query, "by", Object.entries(GROUPS), by),
  );
  if (!rows.length) return [top, empty("Nothing spent in this period", "Each call to a model is counted here.")];

  const days = Array.from({ length: Number(span) }, (_, n) =>
    new Date(Date.parse(since) + n * DAY_MS).toJSON().slice(0, 10),
  );
  /** @param {UsageRow[]} some */
  const daily = (some) => days.map((day) => sum(some.filter((row) => row.day === day)));
  const nameOf = by === "key" ? keyName : String;
  const series = grouped(rows, by === "key" ? by : "target").map(([id, some]) => ({
    name: nameOf(id),
    costs: daily(some),
  }));
  const lines = grouped(rows, by).map(([id, some]) => [
    nameOf(id),
    ...COUNTERS.map((counter) => count(sum(some, counter))),
    dollars(sum(some)),
  ]);
  const totals = facts([
    ["Total", dollars(sum(rows))],
    ["Today (UTC)", dollars(daily(rows).at(-1) ?? 0)],
    ["Daily budget", dailyBudgetUsd !== null && dollars(dailyBudgetUsd)],
    ["Requests", count(sum(rows, "requests"))],
    ["Tokens", count(sum(rows, "tokens"))],
  ]);
  const unpriced = sum(rows, "unpriced");
  return [
    top,
    h("div", "card figures", totals),
    unpriced > 0 &&
      h("p", "note warn", `The costs leave out requests to models with no known price: ${count(unpriced)}.`),
    chart(days, series),
    table(`Spend by ${GROUPS[by].toLowerCase()}`, [GROUPS[by], "Requests", "Errors", "Tokens", "Cost"], lines),
  ];
}
