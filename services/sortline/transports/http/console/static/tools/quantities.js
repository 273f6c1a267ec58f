// The names, units, ranges and errors of a regressor's columns, in the user's language.

import { formatFixed, formatNumber } from "../core/format.js";
import { getTerm, getText } from "../core/i18n.js";

const SI_PREFIXES = [
  [1, ""],
  [1e3, "k"],
  [1e6, "M"],
  [1e9, "G"],
];

export const getColumnName = ({ name, aliases }) => getTerm(name, aliases);

/** Returns the [factor, unit] pairs of `column`. Only a logarithmic one has SI prefixes. */
export const listUnits = ({ unit, logarithmic }) =>
  logarithmic && unit
    ? SI_PREFIXES.map(([factor, prefix]) => [factor, prefix + unit])
    : [[1, unit]];

/** Returns the largest [factor, unit] of `column` that does not exceed `value`. */
export const selectUnit = (column, value) =>
  listUnits(column).findLast(([factor]) => factor <= Math.abs(value)) ?? [1, column.unit];

const appendUnit = (text, unit) => (unit === "%" ? `${text}%` : `${text} ${unit}`.trim());

function formatQuantity(column, value) {
  const [factor, unit] = selectUnit(column, value);
  return appendUnit(formatNumber(value / factor, { maximumSignificantDigits: 6 }), unit);
}

export const formatRange = (column) =>
  getText("range", {
    low: formatQuantity(column, column.range[0]),
    high: formatQuantity(column, column.range[1]),
  });

/** Returns a formatter with fixed decimals. A unitless target from 0 to 1 becomes a percentage. */
export function createTargetFormatter({ target, half_width: halfWidth }) {
  const isRatio = !target.unit && target.range[0] === 0 && target.range[1] === 1;
  const [scale, unit] = isRatio ? [100, "%"] : [1, target.unit];
  // Two significant digits of the interval's half width.
  const digitCount = Math.min(
    Math.max(1 - Math.floor(Math.log10(halfWidth * scale)), isRatio ? 1 : 0),
    6,
  );
  return (value) => appendUnit(formatFixed(value * scale, digitCount), unit);
}

function describeColumnError(column, message) {
  const escapedName = column.name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  const match = message.match(
    new RegExp(
      `(?:^|[.:] )${escapedName} (?:is (?:(['"])(.*?)\\1,|([-+.\\de]+),)|(is|has|takes) )`,
    ),
  );
  if (!match) return [];
  const [, , quotedText, numberText, verb] = match;
  const name = getColumnName(column);
  if (verb) return getText(verb === "is" ? "row_error.missing" : "row_error.invalid", { name });
  const expected =
    column.choices?.map(getColumnName).join(getText("or_separator")) ?? formatRange(column);
  return getText("row_error.unexpected", {
    name,
    expected,
    actual: quotedText ?? formatQuantity(column, Number(numberText)),
  });
}

/** Translates a row's error `message`, in which each sentence starts with a column's name. */
export const describeRowError = (spec, message) =>
  spec.fields.flatMap((column) => describeColumnError(column, message)).join(" ") ||
  getText("error.invalid_row");
