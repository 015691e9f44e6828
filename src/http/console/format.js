// Numbers and times for people.

/** Cents from $0.10 up, and three significant digits below. @param {number} usd */
export function dollars(usd) {
  const digits = usd > 0 && usd < 0.1 ? { maximumSignificantDigits: 3 } : {};
  return new Intl.NumberFormat("en-US", { style: "currency", currency: "USD", ...digits }).format(usd);
}

/** @param {number} number */
export const count = (number) => new Intl.NumberFormat().format(number);

/** @param {number} ms */
export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.round(ms / 60_000)} min`;
}

/** In the browser's time zone. @param {string} iso */
export const moment = (iso) =>
  new Date(iso).toLocaleString([], {
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
    second: "2-digit",
  });

/** @param {string} date A day of UTC, as 2030-01-31. */
export const day = (date) => new Date(date).toLocaleDateString([], { month: "short", day: "numeric", timeZone: "UTC" });
