// An image with annotations. An annotation is `{box, color, label?, className?, properties?}`.

import { getText } from "../core/i18n.js";
import { createElement } from "../ui/dom.js";
import { layOutLabels } from "./label-layout.js";

export const MAX_LABELED_BOX_COUNT = 12; // more labels would cover small objects

/** Positions `element` over the pixel `box` of an image of `size`, and returns it. */
export function positionBox(element, [left, top, right, bottom], { width, height }) {
  Object.assign(element.style, {
    left: `${(100 * left) / width}%`,
    top: `${(100 * top) / height}%`,
    width: `${(100 * (right - left)) / width}%`,
    height: `${(100 * (bottom - top)) / height}%`,
  });
  return element;
}

export const computeArea = ([left, top, right, bottom]) =>
  Math.max(right - left, 0) * Math.max(bottom - top, 0);

/** `image` is a `DisplayImage`. `size` is the server's `{width, height}`, if it is known. */
export function renderFrame(image, size, annotations = [], imageElement = image.element) {
  const isVisible = imageElement && (image.isUpright || !size);
  const { width, height } = size ?? {
    width: image.element?.naturalWidth ?? 4,
    height: image.element?.naturalHeight ?? 3,
  };
  const labeledBoxes = [];
  const renderAnnotation = ({ box, color, label, className, properties }) => {
    const element = createElement(className ? `.box.${className}` : ".box", {
      "--color": color,
      ...properties,
    });
    // A smaller box is stacked higher, so that it receives clicks.
    element.style.zIndex = annotations.filter(
      (other) => computeArea(other.box) > computeArea(box),
    ).length;
    const labelElement =
      label && createElement("span.box-label.filled", { "--color": color, ...properties }, label);
    if (label) labeledBoxes.push([labelElement, element]);
    return [positionBox(element, box, size), labelElement];
  };
  const frame = createElement(
    ".frame",
    { "--ratio": width / height },
    isVisible
      ? imageElement
      : !image.isLoading && createElement("p.muted", getText("image.undisplayable")),
    annotations.map(renderAnnotation),
  );
  const observer = new ResizeObserver(() =>
    frame.isConnected ? layOutLabels(frame, labeledBoxes) : observer.disconnect(),
  );
  observer.observe(frame);
  return frame;
}
