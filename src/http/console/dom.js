// Building blocks. Strings only ever become text nodes; nothing here parses HTML.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} [properties] Or just its class.
 * @param {Child[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? properties && { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/** Replaces the children, leaving out the empty ones. @param {Element} element @param {Child[]} children */
export const fill = (element, ...children) => element.replaceChildren(...children.flatMap((child) => child || []));

/** @param {string} selector */
export const find = (selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {string} title @param {Child[]} tools */
export const heading = (title, ...tools) =>
  h("div", "heading", h("h1", { tabIndex: -1 }, title), h("div", "row", ...tools));

/** @param {string} title @param {Child[]} children */
export const card = (title, ...children) => h("section", "card", h("h2", "", title), ...children);

/** @param {string} title @param {Child[]} advice */
export const empty = (title, ...advice) => h("div", "card empty", h("h2", "", title), h("p", "muted", ...advice));

/** The server's own sentences, with `names` set as code. @param {string} text */
export const prose = (text) => text.split(/`([^`]+)`/).map((part, n) => (n % 2 ? h("code", "", part) : part));

/** @param {unknown} error */
export const problem = (error) =>
  h("p", { className: "note bad", role: "alert" }, ...prose(String(error instanceof Error ? error.message : error)));

/** @type {Record<string, string>} */
const TONES = { completed: "good", working: "busy", submitted: "busy", failed: "bad" };

/** The class that colours a task's state. @param {string} state */
export const tone = (state) => TONES[state] ?? "";

/** @param {string} text @param {string} [colour] */
export const badge = (text, colour = tone(text)) => h("span", `badge ${colour}`, text);

/** @param {string} label @param {HTMLElement} control */
export function field(label, control) {
  control.id = label.toLowerCase().replace(/\W+/g, "-");
  return h("div", "field", h("label", { htmlFor: control.id }, label), control);
}

/** @param {string[][]} choices Each a value and its label. @param {string | null} [value] */
export const select = (choices, value) =>
  h("select", "", ...choices.map(([id, label]) => new Option(label ?? id, id, false, id === value)));

/** The address of a view with some of its query changed. @param {URLSearchParams} query @param {Record<string, string>} changes */
export function hashWith(query, changes) {
  const entries = Object.entries({ ...Object.fromEntries(query), ...changes }).filter(([, value]) => value);
  return `${location.hash.split("?")[0]}?${new URLSearchParams(entries)}`;
}

/** A choice kept in the address, as `name`. @param {string} label @param {URLSearchParams} query @param {string} name @param {string[][]} choices @param {string} [value] */
export function filter(label, query, name, choices, value = query.get(name) ?? "") {
  const control = select(choices, value);
  control.onchange = () => location.assign(hashWith(query, { [name]: control.value, offset: "" }));
  return field(label, control);
}

/** Runs `work` once at a time and shows its failure at the top of the page. @param {HTMLElement} control @param {() => unknown} work */
async function attempt(control, work) {
  // Not `disabled`, which would take the keyboard's focus away.
  if (control.ariaDisabled) return;
  control.ariaDisabled = "true";
  find("#failure")?.remove();
  try {
    await work();
  } catch (error) {
    find("#notices").append(Object.assign(problem(error), { id: "failure" }));
  } finally {
    control.ariaDisabled = null;
  }
}

/** @param {string} label @param {() => unknown} work @param {Partial<HTMLButtonElement> | string} [properties] */
export function button(label, work, properties) {
  const control = h("button", properties, label);
  return Object.assign(control, { type: "button", onclick: () => attempt(control, work) });
}

/** @param {string} label Of its button. @param {() => unknown} work @param {Child[]} fields */
export function form(label, work, ...fields) {
  const submit = h("button", "primary", label);
  /** @param {Event} event */
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(submit, work);
  };
  return h("form", { onsubmit }, ...fields, submit);
}

/** @param {[string, Child][]} pairs Those without a value are left out. */
export const facts = (pairs) =>
  h("dl", "", ...pairs.map(([name, value]) => value && h("div", "", h("dt", "", name), h("dd", "", value))));

/** On a phone, each row becomes a block of labelled lines. @param {string} label @param {string[]} heads @param {Child[][]} rows */
export function table(label, heads, rows) {
  /** @param {Child} content @param {number} column */
  const cell = (content, column) => {
    const element = column ? h("td", "", content) : h("th", { scope: "row" }, content);
    element.dataset.label = heads[column];
    return element;
  };
  const head = h("thead", "", h("tr", "", ...heads.map((text) => h("th", { scope: "col" }, text))));
  const body = h("tbody", "", ...rows.map((row) => h("tr", "", ...row.map(cell))));
  return h("div", "card flush", h("table", { ariaLabel: label }, head, body));
}

/**
 * Shows a modal dialog. Resolves to the label that closed it, or to "" after Escape.
 * @param {string} title @param {string[]} labels The first has the focus. @param {Child[]} content
 * @returns {Promise<string>}
 */
export function dialog(title, labels, ...content) {
  const box = h("dialog", { ariaLabel: title, className: "card" });
  const buttons = labels.map((label, n) =>
    button(label, () => box.close(label), { autofocus: !n, className: n === labels.length - 1 ? "primary" : "" }),
  );
  fill(box, h("h2", "", title), ...content, h("div", "row end", ...buttons));
  document.body.append(box);
  box.showModal();
  return new Promise((resolve) => {
    box.onclose = () => {
      box.remove();
      resolve(box.returnValue);
    };
  });
}
