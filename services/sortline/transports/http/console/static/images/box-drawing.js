import { createElement } from "../ui/dom.js";
import { positionBox } from "./frame.js";

const MIN_DRAG_PIXELS = 8;
const TAP_BOX_RADIUS_PIXELS = 24;

/** Returns a layer for a frame. A drag or a tap on it calls `onBox` with a box in image pixels. */
export function renderDrawingLayer(size, onBox) {
  const [layer, outline] = [createElement(".drawing-layer"), createElement(".box")];

  /** Converts two corners in viewport coordinates to a box that is clipped to the image. */
  function convertToBox(x1, y1, x2, y2) {
    const bounds = layer.getBoundingClientRect();
    const scaleRatio = (ratio, side) => Math.round(side * Math.min(Math.max(ratio, 0), 1));
    const xs = [x1, x2].map((x) => scaleRatio((x - bounds.left) / bounds.width, size.width));
    const ys = [y1, y2].map((y) => scaleRatio((y - bounds.top) / bounds.height, size.height));
    return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
  }

  function endDrag() {
    layer.onpointermove = layer.onpointerup = null;
    outline.remove();
  }

  layer.onpointercancel = endDrag;
  layer.onpointerdown = ({ clientX: startX, clientY: startY, pointerId, isPrimary }) => {
    if (!isPrimary) return endDrag(); // a pinch
    layer.setPointerCapture(pointerId);
    layer.onpointermove = ({ clientX, clientY }) =>
      layer.append(positionBox(outline, convertToBox(startX, startY, clientX, clientY), size));
    layer.onpointerup = ({ clientX, clientY }) => {
      endDrag();
      const isTap = Math.hypot(clientX - startX, clientY - startY) < MIN_DRAG_PIXELS;
      const radius = TAP_BOX_RADIUS_PIXELS;
      const box = isTap
        ? convertToBox(startX - radius, startY - radius, startX + radius, startY + radius)
        : convertToBox(startX, startY, clientX, clientY);
      if (box[0] < box[2] && box[1] < box[3]) onBox(box);
    };
  };
  return layer;
}
