// Each provider's health and quota.

import { call, getProviders } from "./api.js";
import { badge, button, empty, h, heading } from "./dom.js";
import { count, duration, moment } from "./format.js";

/** @type {Record<string, string>} */
const TROUBLES = {
  OPEN: "breaker open",
  HALF_OPEN: "breaker half open",
  COOLDOWN: "rate limited",
  LOCKED: "locked out",
};

/** @param {Provider} provider */
function health({ missing, state }) {
  if (missing) return badge("not set up", "warn");
  if (!state) return badge("healthy", "good");
  return badge(TROUBLES[state] ?? state, state === "OPEN" || state === "LOCKED" ? "bad" : "warn");
}

/** @param {Provider} provider */
function quota({ quota: { percentLeft, remaining, limit, observedAt } }) {
  if (remaining === null || !observedAt) return h("p", "muted", "It has not reported a quota.");
  const reading = `${count(remaining)}${limit === null ? "" : ` of ${count(limit)}`} left on ${moment(observedAt)}`;
  const gauge = { ariaLabel: "Quota left", max: 100, low: 20, optimum: 100, value: percentLeft ?? 0 };
  const share =
    percentLeft === null ? [] : [h("p", "", `${Math.round(percentLeft)}% of its quota left`), h("meter", gauge)];
  return h("div", "", ...share, h("p", "muted", reading));
}

/** @param {Provider} provider @param {Visit["redraw"]} redraw */
function providerCard(provider, redraw) {
  const { name, state, missing, lastFailure, retryAfterMs, targets, blockedModels } = provider;
  const reset = () => call("POST", `providers/${encodeURIComponent(provider.provider)}/reset`).then(redraw);
  const wait = retryAfterMs > 0 && h("span", "muted", `Next try in ${duration(retryAfterMs)}`);
  const blocked = blockedModels.map((block) =>
    h("p", "muted", `${block.model} is ${TROUBLES[block.state]} for ${duration(block.retryAfterMs)}.`),
  );
  return h(
    "section",
    { className: "card", ariaLabel: name },
    h("div", "heading", h("h2", "", name), health(provider)),
    missing ? h("p", "note warn", `It cannot be called, as ${missing}.`) : quota(provider),
    lastFailure && h("p", state ? "note bad" : "muted", `Last failure: ${lastFailure}`),
    ...blocked,
    h("ul", { className: "chips", ariaLabel: "Models" }, ...targets.map((target) => h("li", "", target))),
    state && h("div", "heading", wait, button("Reset", reset, { ariaLabel: `Reset ${name}` })),
  );
}

/** @param {Visit} visit */
export async function providers({ redraw }) {
  const all = await getProviders();
  const [add, serve] = ["waypost providers add openai", "waypost serve --provider openai"].map((text) =>
    h("code", "", text),
  );
  return [
    heading("Providers", button("Refresh", redraw, { id: "refresh" })),
    all.length
      ? h("div", "tiles", ...all.map((provider) => providerCard(provider, redraw)))
      : empty("No provider is configured", "Run ", add, ", or start with ", serve, "."),
  ];
}
