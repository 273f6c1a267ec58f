// Geometry of polygons. A point is [x, y], as ratios of the frame's width and height.

// The limits of the cameras file.
const MIN_AREA = 1e-5;
const MAX_POINT_COUNT = 200;

/** Returns twice the signed area of a triangle. It is 0 if the points are collinear. */
const computeCrossProduct = ([x0, y0], [x1, y1], [x2, y2]) =>
  (x1 - x0) * (y2 - y0) - (y1 - y0) * (x2 - x0);

const listEdges = (points) =>
  points.map((point, index) => [point, points[(index + 1) % points.length]]);

/** Returns whether the ends of the second segment are on opposite sides of the first one's line. */
const isStraddled = ([start, end], [otherStart, otherEnd]) =>
  computeCrossProduct(start, end, otherStart) * computeCrossProduct(start, end, otherEnd) < 0;

const haveIntersection = (edge, otherEdge) =>
  isStraddled(edge, otherEdge) && isStraddled(otherEdge, edge);

/** Returns the string key of the reason why `points` is not a valid polygon, or null if it is. */
export function findPolygonError(points) {
  if (points.length < 3) return "polygon.too_few_points";
  if (points.length > MAX_POINT_COUNT) return "polygon.too_many_points";
  const edges = listEdges(points);
  if (edges.some((edge) => edges.some((otherEdge) => haveIntersection(edge, otherEdge))))
    return "polygon.self_intersecting";
  const signedArea = edges.reduce((sum, edge) => sum + computeCrossProduct([0, 0], ...edge) / 2, 0);
  return Math.abs(signedArea) < MIN_AREA ? "polygon.too_small" : null;
}
