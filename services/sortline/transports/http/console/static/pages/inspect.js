// The inspector's page: capture an image, correct its items, and save it as one inspection.

import { getText } from "../core/i18n.js";
import { LatestRequest } from "../core/latest-request.js";
import { createEntry, saveEntry } from "../core/outbox.js";
import { hasInspectionScope, hasScope } from "../core/session.js";
import { addRecentValue } from "../core/storage.js";
import { DisplayImage } from "../images/display-image.js";
import { renderDropZone, renderImageButtons } from "../images/inputs.js";
import { renderImagePanel } from "../images/viewer.js";
import { createCaptureForm, getSite, getSortOptions } from "../inspections/capture-form.js";
import { loadCatalogue } from "../inspections/catalogue.js";
import { Draft } from "../inspections/draft.js";
import { renderEditor } from "../inspections/editor.js";
import { openFeedbackDialog } from "../inspections/feedback.js";
import { renderSavedList } from "../inspections/outbox-status.js";
import { renderVerdict } from "../inspections/verdict.js";
import { renderButton, renderIconButton, renderPageHeading } from "../ui/controls.js";
import { createElement, setChildren } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import {
  describeError,
  renderError,
  renderNotice,
  renderSpinner,
  showToast,
} from "../ui/notices.js";

const MAX_RECENT_SITE_COUNT = 30;

/** The unsaved image and its state, or null. It is kept while the user visits other pages. */
let capture = null;
let updateView = () => {};

const sortRequest = new LatestRequest(() => {
  if (!sortRequest.response) return updateView();
  capture.draft.setResult(sortRequest.response);
  if (!capture.image.isUpright && !capture.image.isLoading)
    capture.image.load().then(() => updateView());
  loadCatalogue(sortRequest.response.city).catch(() => {}); // prefetch; the picker reports errors
});

function sortImage() {
  if (!capture) return;
  capture.options = getSortOptions();
  sortRequest.send("v1/sort", {
    query: { ...capture.options, log: "false" },
    body: capture.image.file,
  });
}

function discardCapture() {
  capture?.image.release();
  capture = null;
  sortRequest.clear();
  updateView();
  scrollTo(0, 0);
}

export function acceptFile(file, isSample = false) {
  discardCapture();
  capture = {
    image: new DisplayImage(file),
    draft: new Draft(() => updateView()),
    takenAt: new Date().toISOString(),
    isSample,
  };
  capture.image.load().then(() => updateView());
  sortImage();
}

async function loadSample() {
  const response = await fetch("console/sample.jpg");
  acceptFile(await response.blob(), true);
}

async function saveCapture(form) {
  if (capture.isSaving || !form.validateForm()) return;
  const savedCapture = Object.assign(capture, { isSaving: true, saveError: null });
  const { image, draft, takenAt, options } = savedCapture;
  const review = draft.edits.length > 0 && JSON.stringify({ items: draft.serializeEdits() });
  const fields = { ...options, site: getSite(), taken_at: takenAt, review };
  updateView();
  try {
    // A repeated attempt reuses the ID, in case the server stored the first one.
    const entry = await createEntry(image.file, fields, savedCapture.entryId);
    savedCapture.entryId = entry.id;
    await saveEntry(entry);
    addRecentValue("recent-sites", fields.site, MAX_RECENT_SITE_COUNT);
    if (capture === savedCapture) discardCapture();
    showToast(getText("inspect.saved"));
  } catch (error) {
    Object.assign(savedCapture, { isSaving: false, saveError: error });
    updateView();
    scrollTo(0, 0);
  }
}

const canSave = () =>
  hasInspectionScope("record") && !capture.isSample && sortRequest.error?.isTransient !== false;

function renderStatus() {
  const { response, error, retry } = sortRequest;
  if (response)
    return renderVerdict(capture.draft, { site: hasInspectionScope("record") ? getSite() : null });
  if (!error) return createElement(".verdict.pending", renderSpinner(getText("inspect.sorting")));
  if (!canSave()) return renderError(error, error.isTransient && retry);
  return renderNotice(
    createElement("strong", describeError(error)),
    createElement("p", getText("inspect.save_offline")),
    renderButton("", retry, getText("retry")),
  );
}

function renderActions(form) {
  const { draft, image, isSample, isSaving } = capture;
  const canSendFeedback =
    hasScope("record") &&
    !hasInspectionScope("record") &&
    !isSample &&
    draft.edits.some(({ entry }) => entry);
  const saveProperties = { onclick: () => saveCapture(form), disabled: Boolean(isSaving) };
  return createElement(
    ".action-bar",
    renderIconButton("close", getText("inspect.discard"), discardCapture),
    renderImageButtons(acceptFile, getText("image.recapture"), getText("image.replace")),
    canSave() &&
      createElement(
        sortRequest.isPending ? "button.grow" : "button.primary.grow",
        saveProperties,
        renderIcon("check"),
        getText("inspect.save"),
      ),
    canSendFeedback &&
      renderButton(
        ".primary.grow",
        () => openFeedbackDialog(draft, image.file),
        getText("feedback.send"),
      ),
  );
}

export function renderPage({ signal }) {
  const form = createCaptureForm(sortImage, () => capture && updateView());
  const [statusSlot, imageSlot, itemSlot, actionSlot] = [
    ".status-area",
    ".image-area",
    ".item-area",
    ".action-area",
  ].map((name) => createElement(`section.stack${name}`));
  const savedList = renderSavedList(signal);
  const layout = createElement(
    ".workspace",
    statusSlot,
    imageSlot,
    createElement(".detail-area", itemSlot, form.element),
    actionSlot,
  );

  updateView = () => {
    layout.classList.toggle("idle", !capture);
    if (!capture) {
      for (const slot of [statusSlot, itemSlot, actionSlot]) setChildren(slot);
      setChildren(
        imageSlot,
        renderDropZone(acceptFile, renderButton(".quiet", loadSample, getText("inspect.sample"))),
        savedList,
      );
      return;
    }
    const { draft, image, isSample, saveError } = capture;
    const editor = sortRequest.response && renderEditor(draft, image, true);
    setChildren(
      statusSlot,
      saveError && renderError(saveError, null, getText("inspect.save_failed")),
      renderStatus(),
    );
    setChildren(
      imageSlot,
      editor?.imageSection ?? renderImagePanel(image),
      isSample && createElement("small", getText("inspect.sample_notice")),
    );
    setChildren(itemSlot, editor?.itemList);
    setChildren(actionSlot, renderActions(form));
  };
  // The look-up page can change the city.
  if (capture && capture.options.city !== getSortOptions().city) sortImage();
  updateView();
  return [createElement(".desktop-only", renderPageHeading(getText("page.inspect"))), layout];
}
