// The `zones` and `masks` keys of a camera in the cameras file. Each is formatted as one line of
// flow style, which is valid at any indentation.

/** Quoting keeps names such as `no` and `1` strings. JSON leaves some non-printables unescaped. */
const quoteString = (text) =>
  JSON.stringify(text).replace(
    /[\x7f-\xa0\u2028\u2029\u3000\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

/** YAML 1.1 reads JavaScript's notation of a small number, such as 1e-7, as a string. */
const formatRatio = (ratio) => Number(ratio.toFixed(6));

const formatPolygon = (points) =>
  `[${points.map((point) => `[${point.map(formatRatio).join(", ")}]`).join(", ")}]`;

/** Returns the key that defines those of `regions` whose kind is `kind`. */
export function formatRegions(kind, regions) {
  const formatZone = ({ name, points }) => `${quoteString(name)}: ${formatPolygon(points)}`;
  const matchingRegions = regions.filter((region) => region.kind === kind);
  return kind === "zone"
    ? `zones: {${matchingRegions.map(formatZone).join(", ")}}`
    : `masks: [${matchingRegions.map(({ points }) => formatPolygon(points)).join(", ")}]`;
}
