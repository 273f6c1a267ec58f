// Positions the labels of boxes so that they are inside the frame and do not overlap.

const MAX_OFFSET = 3; // in label sizes, from the box's corner

const OFFSETS = Array.from({ length: 2 * MAX_OFFSET + 1 }, (_, index) => index - MAX_OFFSET);
const GRID = OFFSETS.flatMap((x) => OFFSETS.map((y) => [x, y])).sort(
  (a, b) => Math.hypot(...a) - Math.hypot(...b),
);

const clampValue = (value, max) => Math.max(0, Math.min(value, max));

const haveOverlap = (a, b) =>
  a.x < b.x + b.width && b.x < a.x + a.width && a.y < b.y + b.height && b.y < a.y + a.height;

/** Yields rectangles for `label`: at the corners of `box`, then at increasing distances. */
function* generateCandidates(frame, label, box) {
  const [width, height] = [label.offsetWidth + 1, label.offsetHeight + 1];
  const [left, top] = [box.offsetLeft, box.offsetTop - height];
  const [right, bottom] = [left + box.offsetWidth - width, box.offsetTop + box.offsetHeight];
  const corners = [
    [left, top],
    [right, top],
    [left, bottom],
    [right, bottom],
  ];
  for (const [x, y] of [
    ...corners,
    ...GRID.map(([column, row]) => [left + column * width, top + row * height]),
  ]) {
    yield {
      x: clampValue(x, frame.clientWidth - width),
      y: clampValue(y, frame.clientHeight - height),
      width,
      height,
    };
  }
}

/** `labeledBoxes` is a list of [label, box] elements. A label with no free position is hidden. */
export function layOutLabels(frame, labeledBoxes) {
  const rectangles = [];
  const isUnoccupied = (candidate) =>
    !rectangles.some((other) => other && haveOverlap(candidate, other));
  for (const [label, box] of labeledBoxes)
    rectangles.push([...generateCandidates(frame, label, box)].find(isUnoccupied));
  labeledBoxes.forEach(([label], index) => {
    const rectangle = rectangles[index];
    Object.assign(label.style, {
      left: `${rectangle?.x ?? 0}px`,
      top: `${rectangle?.y ?? 0}px`,
      visibility: rectangle ? "visible" : "hidden",
    });
  });
}
