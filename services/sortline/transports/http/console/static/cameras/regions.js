// A camera's zones and masks. A region is `{kind, name, points}`, where
// `kind` is "zone" or "mask".

import { getText } from "../core/i18n.js";
import { createElement, createSvgElement } from "../ui/dom.js";
import { findPolygonError } from "./polygons.js";

const ZONE_NAME_PATTERN = /^[\p{L}\p{M}\p{N} _-]+$/u;

const formatDefaultName = (kind, number) =>
  kind === "zone" ? `zone-${number}` : getText("region.mask_number", { number });

/** Returns the regions of `camera`. `stored` has the values that its cameras file accepted. */
export function listRegions({ zones, masks }) {
  const createStoredRegion = (kind, name, points) => ({
    kind,
    name,
    points,
    stored: { name, points },
  });
  return [
    ...Object.entries(zones).map(([name, points]) => createStoredRegion("zone", name, points)),
    ...masks.map((points, index) =>
      createStoredRegion("mask", formatDefaultName("mask", index + 1), points),
    ),
  ];
}

/** Returns a region without points, whose name differs from those of `otherRegions`. */
export function createRegion(kind, otherRegions) {
  for (let number = 1; ; number++) {
    const name = formatDefaultName(kind, number);
    if (!otherRegions.some((other) => isSameName(other.name, name)))
      return { kind, name, points: [] };
  }
}

/** The cameras file case-folds its keys. The round trip through upper case folds ß to ss. */
export const normalizeZoneName = (name) =>
  name.normalize("NFKC").toUpperCase().toLowerCase().trim();

/** The cameras file rejects keys that differ only in spaces, hyphens and underscores. */
function isSameName(name, otherName) {
  const computeKey = (text) => normalizeZoneName(text).replace(/[\s_]+/g, "-");
  return computeKey(name) === computeKey(otherName);
}

/** Returns the string key of the reason why `region`, one of `regions`, is invalid, or null. */
export function findRegionError(region, regions) {
  const { kind, name, points, stored } = region;
  if (kind === "zone" && name !== stored?.name && !ZONE_NAME_PATTERN.test(name))
    return "region.invalid_name";
  if (
    regions.some((other) => other !== region && other.kind === kind && isSameName(other.name, name))
  )
    return "region.duplicate_name";
  return points === stored?.points ? null : findPolygonError(points);
}

/** Returns an SVG element that covers a frame, with one polygon. */
export const renderPolygon = (points, className) =>
  createSvgElement(
    "svg",
    {
      class: `polygon ${className}`,
      viewBox: "0 0 1 1",
      preserveAspectRatio: "none",
      "aria-hidden": true,
    },
    createSvgElement("polygon", { points: points.join(" ") }),
  );

function renderRegion({ kind, name, points }) {
  const computeMean = (axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length;
  return [
    renderPolygon(points, kind),
    createElement(
      `span.region-label.${kind}`,
      { "--x": computeMean(0), "--y": computeMean(1) },
      name,
    ),
  ];
}

/** Returns a layer for a frame. */
export const renderRegions = (regions) => createElement(".regions", regions.map(renderRegion));
