import { getText } from "../core/i18n.js";
import { renderIconButton } from "./controls.js";
import { createElement, setChildren } from "./dom.js";
import { renderError } from "./notices.js";

/** Opens and returns a modal dialog. It is removed on close, and navigation closes it. */
export function openDialog(title, ...children) {
  const closeButton = renderIconButton("close", getText("close"), () => dialog.close());
  const heading = createElement(".dialog-heading", createElement("h2", title), closeButton);
  const dialog = createElement("dialog.dismissible", { "aria-label": title }, heading, children);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Returns a signal that aborts when `dialog` closes. */
export function createCloseSignal(dialog) {
  const controller = new AbortController();
  dialog.addEventListener("close", () => controller.abort());
  return controller.signal;
}

/** Opens a form that closes when `onSubmit` resolves. If it throws, the form shows the error. */
export function openFormDialog({
  title,
  fields,
  submitLabel,
  submitClass = "primary",
  onSubmit,
  renderFailure = renderError,
}) {
  const errorSlot = createElement("div");
  const submitButton = createElement(`button.${submitClass}`, submitLabel);
  const onsubmit = async (event) => {
    event.preventDefault();
    submitButton.disabled = true;
    setChildren(errorSlot);
    try {
      await onSubmit();
      dialog.close();
    } catch (error) {
      setChildren(errorSlot, renderFailure(error));
      submitButton.disabled = false;
    }
  };
  const dialog = openDialog(
    title,
    createElement("form.stack", { onsubmit }, fields, errorSlot, submitButton),
  );
  return dialog;
}
