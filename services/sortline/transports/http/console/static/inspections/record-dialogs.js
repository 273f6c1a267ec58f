// The dialogs that overrule a verdict and delete an inspection.

import { getText } from "../core/i18n.js";
import { renderButton, renderField } from "../ui/controls.js";
import { openFormDialog } from "../ui/dialog.js";
import { createElement } from "../ui/dom.js";

/** `verdict` is "pass" or "fail". `onSubmit` receives the required note. */
export function openOverruleDialog(verdict, onSubmit) {
  const noteInput = createElement("input", {
    name: "note",
    required: true,
    pattern: ".*\\S.*",
    maxLength: 2000,
    autocomplete: "off",
  });
  const renderPreset = (note) => renderButton(".chip", () => (noteInput.value = note), note);
  const presets = getText(`review.notes.${verdict}`).split("|");
  openFormDialog({
    title: getText(`review.${verdict}`),
    fields: [
      createElement(".row", presets.map(renderPreset)),
      renderField(getText("review.note"), noteInput),
    ],
    submitLabel: getText("confirm"),
    onSubmit: () => onSubmit(noteInput.value.trim()),
  });
}

export function openDeleteDialog(onSubmit) {
  const title = getText("record.delete");
  openFormDialog({
    title,
    fields: createElement("p", getText("record.delete_warning")),
    submitLabel: title,
    submitClass: "danger",
    onSubmit,
  });
}
