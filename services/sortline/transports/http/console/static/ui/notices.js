// Loading, empty, error and success states.

import { getText } from "../core/i18n.js";
import { renderButton } from "./controls.js";
import { createElement } from "./dom.js";
import { renderIcon } from "./icons.js";

const TOAST_DURATION_MS = 3000;

export const renderSpinner = (label = getText("loading")) =>
  createElement("p.spinner", { role: "status" }, label);

export const renderNotice = (...children) => createElement(".notice", children);

export const renderEmptyState = (iconName, title, ...children) =>
  createElement(".empty-state", renderIcon(iconName), createElement("h2", title), children);

/** Returns the localized message for the `code` of an `ApiError`. */
export const describeError = (error) => getText(`error.${error.code}`, {}, getText("error"));

/** The server's own message is in English and has internal names, so it is collapsed. */
export function renderError(error, onRetry, summary = describeError(error)) {
  const details = createElement(
    "details",
    createElement("summary", getText("error.details")),
    createElement("p", { lang: "en" }, error.message),
  );
  return createElement(
    ".notice.error",
    { role: "alert" },
    createElement("strong", summary),
    details,
    onRetry && renderButton("", onRetry, getText("retry")),
  );
}

/** Returns `renderResponse(response)` for a `LatestRequest`, or its error, or a spinner. */
export function renderRequest(request, renderResponse) {
  if (request.response) return renderResponse(request.response);
  return request.error
    ? renderError(request.error, request.retry)
    : request.isPending && renderSpinner();
}

export function showToast(message) {
  const toast = createElement(".toast", { role: "status" }, renderIcon("check"), message);
  document.querySelector(".toast")?.remove();
  document.body.append(toast);
  setTimeout(() => toast.remove(), TOAST_DURATION_MS);
}
