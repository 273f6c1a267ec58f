import { getText } from "../core/i18n.js";
import { createElement, setChildren } from "../ui/dom.js";

/** Returns `[input, datalist]`. `suggestions` is a promise of site paths. */
export function renderSiteInput(properties, suggestions) {
  const datalist = createElement("datalist", { id: "site-suggestions" });
  suggestions.then((sites) =>
    setChildren(
      datalist,
      [...new Set(sites)].map((value) => createElement("option", { value })),
    ),
  );
  const defaults = {
    name: "site",
    list: datalist.id,
    maxLength: 200,
    autocomplete: "off",
    placeholder: getText("site.placeholder"),
  };
  return [createElement("input", { ...defaults, ...properties }), datalist];
}
