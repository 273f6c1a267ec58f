import { requestJson } from "../core/api.js";
import { getText } from "../core/i18n.js";
import { openFormDialog } from "../ui/dialog.js";
import { createElement } from "../ui/dom.js";
import { showToast } from "../ui/notices.js";

/** Sends the edits of `draft` as training corrections, for a server that stores no inspections. */
export function openFeedbackDialog(draft, file) {
  const sendCorrections = async () => {
    for (const { id, item, box } of draft.serializeEdits().filter((edit) => edit.item)) {
      await requestJson("v1/feedback", {
        query: { item, box, predicted: draft.result.items[id]?.item },
        body: file,
      });
    }
    showToast(getText("feedback.sent"));
  };
  const title = getText("feedback.send");
  openFormDialog({
    title,
    fields: createElement("p", getText("feedback.notice")),
    submitLabel: title,
    onSubmit: sendCorrections,
  });
}
