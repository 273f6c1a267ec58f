// The filters that several pages share. `from` and `to` are inclusive dates.

import { TIME_ZONE, addDays } from "../core/format.js";
import { getText } from "../core/i18n.js";
import { fetchSites, listSitePrefixes, normalizeSite } from "../core/sites.js";
import { renderField } from "../ui/controls.js";
import { createElement } from "../ui/dom.js";
import { renderSiteInput } from "./site-input.js";

const isValidDate = (text) =>
  /^[1-8]\d{3}-\d\d-\d\d$/.test(text) && !Number.isNaN(Date.parse(text));

/** Returns the API's parameters for `filters`. Its `until` is exclusive. */
export const buildFilterQuery = ({ site = "", from, to }) => ({
  site: normalizeSite(site),
  since: isValidDate(from) && from,
  until: isValidDate(to) && addDays(to, 1),
  timezone: TIME_ZONE,
});

/** `onChange` receives the changed filters as an object. `sitesPromise` has the suggestions. */
export function renderSiteFilter(filters, onChange, sitesPromise = fetchSites()) {
  const properties = {
    type: "search",
    value: filters.site ?? "",
    placeholder: getText("filter.all_sites"),
    onchange: ({ target }) => onChange({ site: target.value }),
  };
  const suggestions = sitesPromise.then((sites) => sites.flatMap(listSitePrefixes));
  return createElement(
    ".site-filter",
    renderField(getText("site"), renderSiteInput(properties, suggestions)),
  );
}

export function renderDateFilters(filters, onChange) {
  return ["from", "to"].map((name) => {
    const onchange = ({ target: { value } }) =>
      (!value || isValidDate(value)) && onChange({ [name]: value });
    return renderField(
      getText(`filter.${name}`),
      createElement("input", { type: "date", name, value: filters[name] ?? "", onchange }),
    );
  });
}
