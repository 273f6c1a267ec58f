// One stored inspection: its verdict, evidence and items, and the review that the key may perform.

import { requestBlob, requestJson } from "../core/api.js";
import { getText } from "../core/i18n.js";
import { LatestRequest } from "../core/latest-request.js";
import { hasScope } from "../core/session.js";
import { DisplayImage } from "../images/display-image.js";
import { renderButton, renderIconButton } from "../ui/controls.js";
import { createElement, setChildren } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { renderError, renderNotice, renderRequest, showToast } from "../ui/notices.js";
import { Draft } from "./draft.js";
import { renderEditor } from "./editor.js";
import { renderRecordDetails } from "./record-details.js";
import { openDeleteDialog, openOverruleDialog } from "./record-dialogs.js";
import { renderVerdict } from "./verdict.js";

/** `onReviewed` is optional, and receives the updated inspection. */
export function renderRecordView({ id, backHref, onReviewed, signal }) {
  const path = `v1/inspections/${id}`;
  const container = createElement(".stack");
  const image = new DisplayImage(null);
  let [draft, imageError, saveError, isSaving] = [null, null, null, false];

  function setInspection(inspection) {
    draft = new Draft(updateView);
    draft.setResult(inspection);
  }

  async function loadEvidence() {
    imageError = null;
    try {
      await image.decode(await requestBlob(`${path}/image`, { signal }), true);
    } catch (error) {
      imageError = error;
    }
    updateView();
  }

  async function submitReview(fields) {
    const inspection = await requestJson(path, {
      method: "PATCH",
      json: { items: draft.serializeEdits(), ...fields },
    });
    saveError = null;
    showToast(getText("review.saved"));
    if (signal.aborted) return;
    setInspection(inspection);
    await onReviewed?.(inspection);
  }

  async function saveEdits() {
    isSaving = true;
    updateView();
    await submitReview().catch((error) => (saveError = error));
    isSaving = false;
    updateView();
    scrollTo(0, 0);
  }

  async function deleteInspection() {
    await requestJson(path, { method: "DELETE" });
    location.replace(backHref);
  }

  function renderActions() {
    const renderOverruleButton = (verdict, iconName) =>
      renderButton(
        `.grow.${verdict}`,
        () => openOverruleDialog(verdict, (note) => submitReview({ verdict, note })),
        renderIcon(iconName),
        getText(`review.${verdict}`),
      );
    const saveButton = createElement(
      "button.primary.grow",
      { onclick: saveEdits, disabled: isSaving },
      getText("review.save_edits"),
    );
    return createElement(
      ".action-bar",
      renderOverruleButton("fail", "close"),
      renderOverruleButton("pass", "check"),
      draft.edits.length > 0 && saveButton,
    );
  }

  function renderWorkspace() {
    const inspection = draft.result;
    const { imageSection, itemList } = renderEditor(draft, image, hasScope("review"));
    const overrule = !draft.edits.length && inspection.review?.overruled ? inspection.review : null;
    const missingImageNotice = inspection.image_url
      ? imageError && renderError(imageError, loadEvidence)
      : renderNotice(getText("record.image_expired"));
    return createElement(
      ".workspace",
      createElement(
        "section.stack.status-area",
        saveError && renderError(saveError),
        renderVerdict(draft, { site: inspection.site, overrule }),
      ),
      createElement("section.stack.image-area", missingImageNotice || imageSection),
      createElement(".detail-area", itemList, renderRecordDetails(inspection)),
      hasScope("review") && createElement("section.action-area", renderActions()),
    );
  }

  function updateView() {
    const heading = createElement(
      ".record-heading",
      createElement(
        "a.button.quiet",
        { href: backHref, "aria-label": getText("back") },
        renderIcon("back"),
      ),
      createElement("h1.grow", draft?.result.site?.replaceAll("/", " / ") ?? getText("record")),
      draft &&
        hasScope("admin") &&
        renderIconButton("bin", getText("record.delete"), () => openDeleteDialog(deleteInspection)),
    );
    setChildren(container, heading, renderRequest(inspectionRequest, renderWorkspace));
  }

  const inspectionRequest = new LatestRequest(() => {
    if (!inspectionRequest.response) return updateView();
    setInspection(inspectionRequest.response);
    if (inspectionRequest.response.image_url) loadEvidence();
  });
  signal.addEventListener("abort", () => {
    inspectionRequest.clear();
    image.release();
  });
  inspectionRequest.send(path);
  return container;
}
