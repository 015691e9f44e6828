// The login form.

import { api } from "../lib/api.js";
import { field, form } from "../lib/controls.js";
import { h, note } from "../lib/dom.js";

/** @param {() => Promise<void>} enter Called once there is a session. @param {boolean} hasExpired */
export function loginForm(enter, hasExpired) {
  const password = h("input", { type: "password", required: true, autocomplete: "current-password" });
  // Password managers file a password under a name.
  const user = h("input", { hidden: true, autocomplete: "username", value: "operator" });
  const submit = async () => {
    password.select();
    await api("POST", "auth/login", { password: password.value.trim() });
    if (!(await api("GET", "auth/status")).operator) {
      throw new Error("The browser did not keep the session's cookie. Allow cookies, and use the server's public URL.");
    }
    await enter();
  };
  const hint = "The server's `WAYPOST_ADMIN_KEY`. On AWS, it is in Secrets Manager.";
  return h(
    "section",
    "card login",
    h("h1", "", "Log in"),
    hasExpired && note("busy", "Your session has ended. Log in to go on where you were."),
    form("Log in", submit, [user, field("Admin key", password, hint)]),
  );
}
