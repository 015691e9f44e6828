// The login form.

import { call } from "./api.js";
import { field, fill, form, h, problem } from "./dom.js";

/** @param {() => Promise<void>} enter Called once there is a session. */
export function login(enter) {
  const password = h("input", { type: "password", required: true, autocomplete: "current-password" });
  // Password managers file a password under a name.
  const user = h("input", { hidden: true, autocomplete: "username", value: "operator" });
  const refusal = h("div");
  const submit = async () => {
    try {
      await call("POST", "auth/login", { password: password.value.trim() });
      if (!(await call("GET", "auth/status")).operator) {
        throw new Error(
          "The browser did not keep the session's cookie. Allow cookies, and use the server's public URL.",
        );
      }
      await enter();
    } catch (error) {
      fill(refusal, problem(error));
      password.select();
    }
  };
  return h(
    "section",
    "card login",
    h("h1", "", "Log in"),
    h("p", "muted", "Use the server's ", h("code", "", "WAYPOST_ADMIN_KEY"), ". On AWS, it is in Secrets Manager."),
    form("Log in", submit, user, field("Admin key", password), refusal),
  );
}
