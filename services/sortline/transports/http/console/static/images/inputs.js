// The buttons that take or select an image.

import { getText } from "../core/i18n.js";
import { renderFileButton } from "../ui/controls.js";
import { createElement } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";

export const IMAGE_TYPES = "image/*,.heic,.heif";

/** CSS hides the camera button on a device with a mouse. */
export const renderImageButtons = (
  onFile,
  cameraLabel = getText("image.capture"),
  fileLabel = getText("image.select"),
) => [
  renderFileButton(
    ".camera-button",
    { accept: IMAGE_TYPES, capture: "environment" },
    onFile,
    renderIcon("camera"),
    cameraLabel,
  ),
  renderFileButton(
    ".file-button",
    { accept: IMAGE_TYPES, name: "image" },
    onFile,
    renderIcon("image"),
    fileLabel,
  ),
];

export const renderDropZone = (onFile, ...children) =>
  createElement(
    ".drop-zone",
    renderIcon("camera"),
    createElement("p.muted", getText("image.drop_hint")),
    renderImageButtons(onFile),
    children,
  );
