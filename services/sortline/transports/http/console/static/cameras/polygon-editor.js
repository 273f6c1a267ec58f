import { getText } from "../core/i18n.js";
import { createElement, setChildren } from "../ui/dom.js";
import { renderPolygon } from "./regions.js";

const SNAP_PIXELS = 10;
const KEY_STEP = 0.02;
const FINE_KEY_STEP = 0.002;
const ARROW_DIRECTIONS = new Map([
  ["ArrowLeft", [-1, 0]],
  ["ArrowRight", [1, 0]],
  ["ArrowUp", [0, -1]],
  ["ArrowDown", [0, 1]],
]);

const normalizeRatio = (ratio) => Number(Math.min(Math.max(ratio, 0), 1).toFixed(3));

/** Returns `offset / length`, or 0 or 1 near an end, so that a polygon can reach the frame's edge. */
function computeSnappedRatio(offset, length) {
  if (offset < SNAP_PIXELS) return 0;
  return offset > length - SNAP_PIXELS ? 1 : normalizeRatio(offset / length);
}

/** Returns `point` moved by the arrow key of `event`. Shift makes the step smaller. */
function translatePoint(point, { key, shiftKey }) {
  const step = shiftKey ? FINE_KEY_STEP : KEY_STEP;
  return point.map((ratio, axis) => normalizeRatio(ratio + step * ARROW_DIRECTIONS.get(key)[axis]));
}

function positionElement(element, [x, y]) {
  element.style.setProperty("--x", x);
  element.style.setProperty("--y", y);
}

/**
 * A layer for a frame, on which one polygon is edited.
 *
 * A click or a tap inserts a vertex after the active one, and a drag moves a vertex. The arrow keys
 * move the focused vertex or else a cursor, Enter inserts at the cursor, and Delete removes.
 */
export class PolygonEditor {
  points = [];
  #activeIndex = -1;
  #undoStack = [];
  #cursorPoint = [0.5, 0.5];
  #cursor = createElement(".polygon-cursor");
  #outline = createElement(".contents");
  #vertexGroup = createElement(".contents");

  /** `onChange` runs after each change of `points`. */
  constructor(onChange) {
    this.onChange = onChange;
    const properties = {
      tabIndex: 0,
      role: "application",
      "aria-label": getText("region.keyboard_hint"),
      onclick: (event) => event.target === this.element && this.#insertPoint(this.#getPoint(event)),
      onkeydown: (event) => this.#handleKey(event),
    };
    this.element = createElement(
      ".polygon-editor",
      properties,
      this.#outline,
      this.#vertexGroup,
      this.#cursor,
    );
    positionElement(this.#cursor, this.#cursorPoint);
  }

  get canUndo() {
    return this.#undoStack.length > 0;
  }

  /** Starts again from `points`, with nothing to undo. */
  resetPoints(points) {
    this.#undoStack = [];
    this.#setPoints(points, points.length - 1);
  }

  clearPoints() {
    this.#saveUndoState();
    this.#setPoints([], -1);
  }

  undoEdit() {
    this.#setPoints(...this.#undoStack.pop());
  }

  #saveUndoState() {
    this.#undoStack.push([this.points, this.#activeIndex]);
  }

  #getPoint({ clientX, clientY }) {
    const { left, top, width, height } = this.element.getBoundingClientRect();
    return [computeSnappedRatio(clientX - left, width), computeSnappedRatio(clientY - top, height)];
  }

  #insertPoint(point) {
    if (this.points.some((otherPoint) => String(otherPoint) === String(point))) return;
    const index = this.#activeIndex + 1;
    this.#saveUndoState();
    this.#setPoints(this.points.toSpliced(index, 0, point), index);
  }

  #removeActivePoint() {
    const points = this.points.toSpliced(this.#activeIndex, 1);
    this.#saveUndoState();
    this.element.focus(); // the focused vertex may be removed
    this.#setPoints(points, (this.#activeIndex || points.length) - 1);
  }

  #moveActivePoint(point) {
    this.#setPoints(this.points.with(this.#activeIndex, point), this.#activeIndex);
  }

  #handleKey(event) {
    const isOnVertex = event.target !== this.element;
    if (ARROW_DIRECTIONS.has(event.key) && isOnVertex) {
      if (!event.repeat) this.#saveUndoState();
      this.#moveActivePoint(translatePoint(this.points[this.#activeIndex], event));
    } else if (ARROW_DIRECTIONS.has(event.key)) {
      this.#cursorPoint = translatePoint(this.#cursorPoint, event);
      positionElement(this.#cursor, this.#cursorPoint);
      this.#cursor.classList.add("moved");
    } else if (["Enter", " "].includes(event.key) && !isOnVertex) {
      this.#insertPoint(this.#cursorPoint);
    } else if (["Delete", "Backspace"].includes(event.key) && this.points.length) {
      this.#removeActivePoint();
    } else return;
    event.preventDefault();
  }

  #createVertex(index) {
    const vertex = createElement("button.vertex", {
      type: "button",
      "aria-label": getText("region.vertex", { number: index + 1 }),
      onfocus: () => this.#setPoints(this.points, index),
      onlostpointercapture: () => (vertex.onpointermove = null),
    });
    vertex.onpointerdown = ({ pointerId }) => {
      this.#setPoints(this.points, index);
      const initialPoints = this.points;
      vertex.setPointerCapture(pointerId);
      vertex.onpointermove = (event) => {
        if (this.points === initialPoints) this.#saveUndoState();
        this.#moveActivePoint(this.#getPoint(event));
      };
    };
    return vertex;
  }

  /** The vertex elements are reused, so that they keep the focus and the pointer capture. */
  #setPoints(points, activeIndex) {
    [this.points, this.#activeIndex] = [points, activeIndex];
    const vertices = this.#vertexGroup.children;
    while (vertices.length > points.length) this.#vertexGroup.lastChild.remove();
    points.forEach((point, index) => {
      const vertex = vertices[index] ?? this.#vertexGroup.appendChild(this.#createVertex(index));
      vertex.classList.toggle("active", index === activeIndex);
      positionElement(vertex, point);
    });
    setChildren(this.#outline, renderPolygon(points, "draft"));
    this.onChange();
  }
}
