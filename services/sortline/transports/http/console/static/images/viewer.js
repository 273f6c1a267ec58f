// The image panel of a page, and its full-screen viewer.

import { getText } from "../core/i18n.js";
import { renderIconButton, renderSegments } from "../ui/controls.js";
import { openDialog } from "../ui/dialog.js";
import { createElement } from "../ui/dom.js";
import { renderDrawingLayer } from "./box-drawing.js";
import { renderFrame } from "./frame.js";

const MAX_ZOOM = 8;
const ZOOM_STEP = 1.6;

/** Calls `onScale(factor)` as the distance between two touches on `element` changes. */
function observePinch(element, onScale) {
  let previousDistance = null;
  const handleTouch = (event) => {
    const [firstTouch, secondTouch] = event.touches;
    const distance = secondTouch
      ? Math.hypot(
          firstTouch.clientX - secondTouch.clientX,
          firstTouch.clientY - secondTouch.clientY,
        )
      : null;
    if (distance && event.cancelable) event.preventDefault();
    if (distance && previousDistance) onScale(distance / previousDistance);
    previousDistance = distance;
  };
  for (const type of ["touchstart", "touchmove", "touchend"])
    element.addEventListener(type, handleTouch, { passive: false });
}

/** Returns `{viewport, zoomOutButton, zoomInButton}` for `frame`. A pinch also zooms. */
export function createZoomableViewport(frame) {
  const viewport = createElement(".viewport", { tabIndex: 0 }, frame);
  let zoom = 1;

  function scaleZoom(factor) {
    const centerX = (viewport.scrollLeft + viewport.clientWidth / 2) / viewport.scrollWidth;
    const centerY = (viewport.scrollTop + viewport.clientHeight / 2) / viewport.scrollHeight;
    zoom = Math.min(Math.max(zoom * factor, 1), MAX_ZOOM);
    frame.style.setProperty("--zoom", zoom);
    viewport.scrollTo(
      centerX * viewport.scrollWidth - viewport.clientWidth / 2,
      centerY * viewport.scrollHeight - viewport.clientHeight / 2,
    );
  }

  observePinch(viewport, scaleZoom);
  return {
    viewport,
    zoomOutButton: renderIconButton("minus", getText("viewer.zoom_out"), () =>
      scaleZoom(1 / ZOOM_STEP),
    ),
    zoomInButton: renderIconButton("plus", getText("viewer.zoom_in"), () => scaleZoom(ZOOM_STEP)),
  };
}

/** Opens a zoomable view. With `onBox`, the user draws one box, which closes the viewer. */
export function openViewer(image, size, annotations, onBox) {
  const staticAnnotations = annotations.map((annotation) => ({ ...annotation, properties: {} }));
  const frame = renderFrame(image, size, staticAnnotations, image.element?.cloneNode());
  const { viewport, zoomOutButton, zoomInButton } = createZoomableViewport(frame);

  function enableDrawing() {
    const layer = renderDrawingLayer(size, (box) => {
      // Deferred, so that the click that ends a tap does not reach the next dialog.
      setTimeout(() => {
        dialog.close();
        onBox(box);
      }, 80);
    });
    frame.append(layer);
    const modes = [
      ["draw", getText("viewer.draw")],
      ["pan", getText("viewer.pan")],
    ];
    return renderSegments("viewer-mode", modes, "draw", (mode) => (layer.hidden = mode === "pan"));
  }

  const toolbar = createElement(
    ".viewer-toolbar",
    zoomOutButton,
    onBox && enableDrawing(),
    zoomInButton,
  );
  const dialog = openDialog(getText(onBox ? "viewer.draw_hint" : "image"), viewport, toolbar);
  dialog.classList.add("viewer");
}

/** Takes the arguments of `renderFrame`. */
export function renderImagePanel(image, size, annotations = []) {
  const handleZoom = () => openViewer(image, size, annotations);
  const frame = renderFrame(image, size, annotations);
  frame.onclick = ({ target }) => image.element && !target.dataset.index && handleZoom();
  return createElement(
    ".image-panel",
    frame,
    image.element && renderIconButton("zoom", getText("viewer.open"), handleZoom),
  );
}
