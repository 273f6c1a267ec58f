// One event: its evidence and details, and the decisions that the key may record.

import { getRuleName } from "../cameras/camera-status.js";
import { requestBlob, requestJson } from "../core/api.js";
import { formatPercent, formatPreciseTime, formatTime } from "../core/format.js";
import { getTerm, getText, localizeText } from "../core/i18n.js";
import { buildRoute } from "../core/routes.js";
import { hasScope } from "../core/session.js";
import { DisplayImage } from "../images/display-image.js";
import { MAX_LABELED_BOX_COUNT } from "../images/frame.js";
import { toRelativePath } from "../images/tile.js";
import { renderImagePanel } from "../images/viewer.js";
import { openDeleteDialog } from "../inspections/record-dialogs.js";
import { renderButton, renderDefinitions, renderField } from "../ui/controls.js";
import { createCloseSignal, openDialog } from "../ui/dialog.js";
import { createElement, setChildren, updateChildren } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { startLiveView } from "../ui/live-view.js";
import { renderError, renderNotice, renderSpinner } from "../ui/notices.js";
import {
  BOX_COLOR,
  describeObservation,
  formatEventDuration,
  renderDecisionBadge,
  renderEventStateBadge,
} from "./event-summary.js";

/** The catalogue's names by item key. The labels of a `contamination` event are item keys. */
let itemNames = null;

const getLabelName = (label) =>
  itemNames?.has(label) ? localizeText(itemNames.get(label)) : getTerm(label);

async function loadEvent(path, signal) {
  const event = await requestJson(path, { signal });
  if (event.type === "contamination" && !itemNames) {
    // Without the catalogue, the event is shown with its keys.
    const response = await requestJson("v1/items", { signal }).catch(() => null);
    itemNames = response && new Map(response.items.map(({ item, name }) => [item, name]));
  }
  return event;
}

async function showEvidence(container, event, signal) {
  const { image_url: url, image: size, boxes } = event;
  if (!url)
    return setChildren(
      container,
      renderNotice(getText(size ? "record.image_expired" : "event.no_image")),
    );
  const image = new DisplayImage(null);
  signal.addEventListener("abort", () => image.release());
  setChildren(container, createElement(".image-panel.loading", renderSpinner()));
  try {
    await image.decode(await requestBlob(toRelativePath(url), { signal }), true);
  } catch (error) {
    return setChildren(
      container,
      renderError(error, () => showEvidence(container, event, signal)),
    );
  }
  const annotations = boxes.map(({ box, label, score }) => ({
    box,
    color: BOX_COLOR,
    label:
      boxes.length <= MAX_LABELED_BOX_COUNT && `${getLabelName(label)} ${formatPercent(score)}`,
  }));
  return setChildren(container, renderImagePanel(image, size, annotations));
}

function renderAction(action) {
  const { created_by: keyName, created_at: createdAt, note } = action;
  return [
    [keyName, formatTime(createdAt)].filter(Boolean).join(" · "),
    note && createElement("p", note),
  ];
}

function renderDetails(event) {
  const { camera, acknowledgement, dismissal, ended_at: endedAt } = event;
  const observations = describeObservation(event, getLabelName);
  return [
    createElement(
      ".row.tight",
      createElement("h3.grow", getRuleName(event.type)),
      renderEventStateBadge(event),
      renderDecisionBadge(event),
    ),
    renderDefinitions([
      [getText("site"), event.site],
      [getText("camera"), createElement("a", { href: buildRoute("cameras", { camera }) }, camera)],
      [getText("event.zone"), event.zone],
      [
        getText("event.observation"),
        observations.length > 0 && observations.map((line) => createElement("p", line)),
      ],
      [getText("event.started_at"), formatPreciseTime(event.started_at)],
      [getText("event.ended_at"), endedAt && formatPreciseTime(endedAt)],
      [getText("event.duration"), formatEventDuration(event)],
      [getText("event.acknowledged"), acknowledgement && renderAction(acknowledgement)],
      [getText("event.false_alarm"), dismissal && renderAction(dismissal)],
      [getText("record.id"), event.id],
    ]),
  ];
}

/** Returns `{element, updateForm}`. `onSaved` runs after each successful PATCH of `path`. */
function createDecisionForm(path, onSaved) {
  const noteInput = createElement("input", { name: "note", maxLength: 2000, autocomplete: "off" });
  const errorSlot = createElement(".stack");
  const [acknowledgeButton, falseAlarmButton] = [createElement("button"), createElement("button")];
  let isSaving = false;

  async function saveFlag(flag, value) {
    if (isSaving) return;
    isSaving = true;
    setChildren(errorSlot);
    try {
      const note = (value && noteInput.value.trim()) || undefined;
      const event = await requestJson(path, { method: "PATCH", json: { [flag]: value, note } });
      if (note) noteInput.value = "";
      onSaved(event);
    } catch (error) {
      setChildren(errorSlot, renderError(error));
    }
    isSaving = false;
  }

  function updateButton(button, flag, event, iconName) {
    const isSet = event[flag];
    button.className = flag === "acknowledged" && !isSet ? "grow primary" : "grow";
    // The second click of a double click would undo the first.
    button.onclick = ({ detail }) => detail < 2 && saveFlag(flag, !isSet);
    updateChildren(
      button,
      renderIcon(isSet ? "undo" : iconName),
      getText(`event.${isSet ? "unset" : "set"}.${flag}`),
    );
  }

  const element = createElement(
    ".contents",
    renderField(getText("event.note"), noteInput),
    errorSlot,
    createElement(".decision-bar", falseAlarmButton, acknowledgeButton),
    createElement("small", getText("event.false_alarm_hint")),
  );
  const updateForm = (event) => {
    updateButton(acknowledgeButton, "acknowledged", event, "check");
    updateButton(falseAlarmButton, "false_alarm", event, "close");
  };
  return { element, updateForm };
}

/** Opens and returns the dialog of the event `id`. `onChange` runs when the user changes the event. */
export function openEventDialog(id, onChange) {
  const path = `v1/events/${id}`;
  const [evidenceSlot, detailSlot] = [createElement("div"), createElement(".stack")];
  const decisionForm = createDecisionForm(path, (event) => {
    showEvent(event);
    refreshView();
    onChange();
  });
  const deleteEvent = async () => {
    await requestJson(path, { method: "DELETE" });
    dialog.close();
    onChange();
  };
  const columns = createElement(
    ".dialog-columns",
    { hidden: true },
    evidenceSlot,
    createElement(
      ".stack",
      detailSlot,
      hasScope("review") && decisionForm.element,
      hasScope("admin") &&
        renderButton(
          ".quiet.compact.danger",
          () => openDeleteDialog(deleteEvent),
          renderIcon("bin"),
          getText("record.delete"),
        ),
    ),
  );
  const dialog = openDialog(getText("event"));
  const signal = createCloseSignal(dialog);

  function showEvent(event) {
    if (columns.hidden) showEvidence(evidenceSlot, event, signal);
    columns.hidden = false;
    updateChildren(detailSlot, renderDetails(event));
    decisionForm.updateForm(event);
  }

  const { status, refreshView } = startLiveView({
    load: (signal) => loadEvent(path, signal),
    onResponse: showEvent,
    signal,
  });
  dialog.classList.add("evidence-dialog");
  dialog.append(status, columns);
  return dialog;
}
