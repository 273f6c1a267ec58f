import { addDays, formatIsoDate } from "../core/format.js";

/** Returns the inclusive `{from, to}` dates of each preset period, by name. */
export function getPresetPeriods() {
  const today = formatIsoDate(new Date());
  const getMonthStart = (isoDate) => `${isoDate.slice(0, 8)}01`;
  const previousMonthEnd = addDays(getMonthStart(today), -1);
  return {
    last_7_days: { from: addDays(today, -6), to: today },
    last_30_days: { from: addDays(today, -29), to: today },
    this_month: { from: getMonthStart(today), to: today },
    last_month: { from: getMonthStart(previousMonthEnd), to: previousMonthEnd },
  };
}
