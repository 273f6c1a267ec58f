import { requestJson } from "../core/api.js";
import { getText } from "../core/i18n.js";
import { clearKey, getIdentity, getKey, setKey } from "../core/session.js";
import { renderButton, renderField } from "./controls.js";
import { openFormDialog } from "./dialog.js";
import { createElement } from "./dom.js";
import { renderError } from "./notices.js";

let pendingPrompt = null;

function renderIdentity() {
  const { name, scopes, sites } = getIdentity();
  const scopeNames = scopes.map((scope) => getText(`scope.${scope}`, {}, scope));
  return createElement(
    ".card.spread",
    createElement(
      "div",
      createElement("h3", name),
      createElement("p.muted", scopeNames.join(" · ")),
      sites && createElement("small", sites.join(" · ")),
    ),
    renderButton(".danger", clearKey, getText("key.clear")),
  );
}

function renderKeyError(error) {
  return error.status === 401
    ? createElement("p.notice.error", { role: "alert" }, getText("key.invalid"))
    : renderError(error);
}

/** Resolves to whether a valid key was entered. The stored key is replaced only by a valid one. */
export function openKeyDialog(label) {
  const keyInput = createElement("input", {
    type: "password",
    name: "key",
    required: true,
    pattern: "\\s*[ -~]+\\s*",
  });
  const persistenceInput = createElement("input", { type: "checkbox", name: "persistent" });
  let isKeyAccepted = false;
  const dialog = openFormDialog({
    title: getText("key"),
    fields: [
      getKey() && renderIdentity(),
      renderField(label, keyInput),
      createElement("label.switch", persistenceInput, getText("key.persist")),
    ],
    submitLabel: getText("key.submit"),
    renderFailure: renderKeyError,
    onSubmit: async () => {
      const key = keyInput.value.trim();
      setKey(key, await requestJson("v1/me", { key }), persistenceInput.checked);
      isKeyAccepted = true;
    },
  });
  dialog.classList.remove("dismissible");
  keyInput.focus();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(isKeyAccepted)));
}

/** The handler of a 401. Concurrent requests share one dialog. */
export function promptForKey() {
  pendingPrompt ??= openKeyDialog(getText(getKey() ? "key.revoked" : "key.required")).finally(
    () => (pendingPrompt = null),
  );
  return pendingPrompt;
}
