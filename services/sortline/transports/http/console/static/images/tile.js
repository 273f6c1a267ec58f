// A frame that loads lazily, and the card that lists one.

import { createElement, updateChildren } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { renderLazyImage } from "./lazy-image.js";

const THUMBNAIL_SIDE = 480;
const DEFAULT_SIZE = { width: 16, height: 9 };

/** The API's image URLs begin with a slash, which would bypass a proxy's path prefix. */
export const toRelativePath = (url) => url?.replace(/^\//, "");

/** Returns `{element, updateFrame}`. Without `maxSide`, the image is requested as it is stored. */
export function createLazyFrame(maxSide) {
  const image = renderLazyImage("", renderIcon("video"));
  const overlaySlot = createElement(".contents");
  const element = createElement(".frame", image, overlaySlot);
  /** `size` is the `{width, height}` to which `overlay` refers. A new `version` reloads `url`. */
  const updateFrame = ({ url, version, size, overlay }) => {
    const { width, height } = size ?? DEFAULT_SIZE;
    element.style.setProperty("--ratio", width / height);
    image.setSource({ path: toRelativePath(url), maxSide, version });
    updateChildren(overlaySlot, overlay);
  };
  return { element, updateFrame };
}

/**
 * Fills `listItem` with a button that has a frame and a caption. Returns a function that updates it
 * from `{tone, frame, caption}`, where `frame` is the argument of `updateFrame`.
 */
export function createTile(listItem, onclick) {
  const { element: frameElement, updateFrame } = createLazyFrame(THUMBNAIL_SIDE);
  const captionSlot = createElement(".tile-caption");
  const button = createElement(
    "button.card.image-tile",
    { type: "button", onclick },
    createElement(".tile-image", frameElement),
    captionSlot,
  );
  listItem.append(button);
  return ({ tone, frame, caption }) => {
    button.dataset.tone = tone;
    updateFrame(frame);
    updateChildren(captionSlot, caption);
  };
}
