// One camera: its last frame with its zones and masks, its state and its settings.

import { formatDuration, formatPreciseTime } from "../core/format.js";
import { getText } from "../core/i18n.js";
import { buildRoute } from "../core/routes.js";
import { createLazyFrame } from "../images/tile.js";
import { renderDefinitions } from "../ui/controls.js";
import { openDialog } from "../ui/dialog.js";
import { createElement, updateChildren } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import {
  describeCameraError,
  getLastFrame,
  getRuleName,
  renderStateBadge,
} from "./camera-status.js";
import { openRegionEditor } from "./region-editor.js";
import { listRegions, renderRegions } from "./regions.js";

function renderDetails(camera) {
  const { site, message, image, rules, frame_at: frameAt, last_frame_at: lastFrameAt } = camera;
  return renderDefinitions([
    [getText("camera.state"), [renderStateBadge(camera), " ", describeCameraError(camera)]],
    [getText("camera.message"), message && createElement("small", { lang: "en" }, message)],
    [getText("site"), site],
    [getText("camera.frame_at"), frameAt && formatPreciseTime(frameAt)],
    [getText("camera.last_frame_at"), lastFrameAt && formatPreciseTime(lastFrameAt)],
    [getText("camera.interval"), formatDuration(camera.interval_seconds)],
    [getText("camera.resolution"), image && `${image.width} × ${image.height}`],
    [getText("camera.rules"), [...new Set(rules)].map(getRuleName).join(getText("list_separator"))],
    [getText("camera.open_events"), String(camera.open_events)],
  ]);
}

/** Returns `{dialog, updateDialog}`. `updateDialog` takes a later state of `camera`. */
export function openCameraDialog(camera) {
  const { element: frameElement, updateFrame } = createLazyFrame();
  const detailSlot = createElement("div");
  const editButton = createElement(
    "button.primary.grow",
    { onclick: () => openRegionEditor(camera) },
    renderIcon("polygon"),
    getText("region.edit"),
  );
  const eventLink = createElement(
    "a.button.grow",
    { href: buildRoute("events", { camera: camera.id }) },
    renderIcon("bell"),
    getText("camera.show_events"),
  );
  const dialog = openDialog(
    camera.id,
    createElement(
      ".dialog-columns",
      createElement(".image-panel", frameElement),
      createElement(".stack", detailSlot, createElement(".row", eventLink, editButton)),
    ),
  );
  dialog.classList.add("evidence-dialog");

  function updateDialog(updatedCamera) {
    camera = updatedCamera;
    editButton.disabled = !camera.frame_url;
    updateFrame({ ...getLastFrame(camera), overlay: renderRegions(listRegions(camera)) });
    updateChildren(detailSlot, renderDetails(camera));
  }

  updateDialog(camera);
  return { dialog, updateDialog };
}
