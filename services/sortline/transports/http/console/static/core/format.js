// Numbers and times in the current language and the browser's time zone.

import { getLocale } from "./i18n.js";

export const TIME_ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** Each is [unit, its length in seconds, the number of fraction digits]. */
const DURATION_UNITS = [
  ["second", 1, 1],
  ["minute", 60, 0],
  ["hour", 3600, 1],
];

export const formatNumber = (value, options) => value.toLocaleString(getLocale(), options);

export const formatFixed = (value, digitCount) =>
  formatNumber(value, { minimumFractionDigits: digitCount, maximumFractionDigits: digitCount });

/** Formats a ratio from 0 to 1, or null. A ratio below 1 is never rounded up to 100%. */
export function formatPercent(ratio, digitCount = 0) {
  if (ratio === null) return "–";
  const maxPercent = ratio < 1 ? 100 - 10 ** -digitCount : Infinity;
  return `${formatFixed(Math.min(100 * ratio, maxPercent), digitCount)}%`;
}

/** Rounding down keeps a failing purity below the displayed tolerance. */
export const formatPurity = (purity) => formatPercent(Math.floor(100 * purity + 1e-6) / 100);

/** Formats an ISO 8601 timestamp. The year is omitted if it is the current one. */
export function formatTime(timestamp, options) {
  const date = new Date(timestamp);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  return date.toLocaleString(getLocale(), {
    year,
    month: "short",
    day: "numeric",
    hour: "2-digit",
    minute: "2-digit",
    ...options,
  });
}

export const formatPreciseTime = (timestamp) => formatTime(timestamp, { second: "2-digit" });

/** Formats `seconds` in the largest unit, up to hours, that it reaches. */
export function formatDuration(seconds) {
  const [unit, unitSeconds, digitCount] =
    DURATION_UNITS.findLast(([, unitSeconds]) => unitSeconds <= seconds) ?? DURATION_UNITS[0];
  return formatNumber(seconds / unitSeconds, {
    style: "unit",
    unit,
    maximumFractionDigits: digitCount,
  });
}

/** Formats a YYYY-MM-DD date as its month and day. */
export const formatDay = (isoDate) =>
  new Date(`${isoDate}T12:00`).toLocaleDateString(getLocale(), { month: "short", day: "numeric" });

/** Returns the local YYYY-MM-DD of `date`. */
export const formatIsoDate = (date) =>
  new Date(date.getTime() - 60_000 * date.getTimezoneOffset()).toISOString().slice(0, 10);

/** Returns the YYYY-MM-DD that is `dayCount` days after `isoDate`. */
export const addDays = (isoDate, dayCount) =>
  new Date(Date.parse(isoDate) + dayCount * 86_400_000).toISOString().slice(0, 10);
