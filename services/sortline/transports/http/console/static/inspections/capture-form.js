// The site, bin and options of the next inspection. They persist on the device.

import { city, getBinColor, getBinName } from "../core/cities.js";
import { getText } from "../core/i18n.js";
import { getIdentity, hasInspectionScope } from "../core/session.js";
import { canAccessSite, fetchSites, normalizeSite } from "../core/sites.js";
import { deviceStorage } from "../core/storage.js";
import { renderCityField, renderDetailSwitch, renderField } from "../ui/controls.js";
import { createElement, setChildren } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { renderSiteInput } from "./site-input.js";

// Read once, so that a change in another tab does not alter this tab's inspection.
const values = {
  site: String(deviceStorage.get("site") ?? ""),
  bin: deviceStorage.get("bin") ?? "",
  detail: deviceStorage.get("detail") ?? "standard",
};

export const getSortOptions = () => ({ city: city.name, bin: values.bin, detail: values.detail });

export const getSite = () => normalizeSite(values.site);

function setValue(name, value) {
  values[name] = value;
  deviceStorage.set(name, value);
}

/** Returns `{element, validateForm}`. `onOptionsChange` runs when `getSortOptions()` changes. */
export function createCaptureForm(onOptionsChange, onSiteChange) {
  const canRecord = hasInspectionScope("record");
  const binGroup = createElement(".bin-options", {
    role: "radiogroup",
    "aria-label": getText("bin"),
  });
  const errorSlot = createElement("div");
  const localSites = [
    ...(deviceStorage.get("recent-sites") ?? []),
    ...(getIdentity().sites ?? []).map((root) => `${root}/`),
  ];
  const suggestions = hasInspectionScope("read") ? fetchSites() : Promise.resolve([]);
  const oninput = ({ target }) => {
    setValue("site", target.value);
    setChildren(errorSlot);
    onSiteChange();
  };
  const [siteInput, datalist] = renderSiteInput(
    { value: values.site, oninput },
    suggestions.then((sites) => [...localSites, ...sites]),
  );

  function setOption(name, value) {
    setValue(name, value);
    setChildren(errorSlot);
    onOptionsChange();
  }

  function renderBinOption(category) {
    const properties = {
      type: "radio",
      name: "bin",
      value: category,
      checked: category === values.bin,
      onchange: () => setOption("bin", category),
    };
    return createElement(
      "label",
      { "--color": category ? getBinColor(category) : "#0d6b55" },
      createElement("input.overlay", properties),
      renderIcon(category ? "bin" : "search"),
      category ? getBinName(category) : getText("bin.none"),
    );
  }

  const renderBinOptions = () =>
    setChildren(binGroup, [...Object.keys(city.bins), ""].map(renderBinOption));

  function handleCityChange() {
    renderBinOptions();
    onOptionsChange();
  }

  /** Returns the `[message, control]` of the first invalid field, or `[]`. */
  function findValidationError() {
    if (!getSite()) return [getText("site.required"), siteInput];
    if (!canAccessSite(getSite()))
      return [getText("site.forbidden", { sites: getIdentity().sites.join(", ") }), siteInput];
    return values.bin ? [] : [getText("bin.required"), binGroup.querySelector("input")];
  }

  /** Returns whether the form is complete. If it is not, shows why and focuses the control. */
  function validateForm() {
    const [message, control] = findValidationError();
    setChildren(errorSlot, message && createElement("p.notice.error", { role: "alert" }, message));
    control?.focus({ preventScroll: true });
    if (message) errorSlot.scrollIntoView({ block: "center" });
    return !message;
  }

  const element = createElement(
    "section.card.stack.capture-form",
    errorSlot,
    canRecord && renderField(getText("site"), [siteInput, datalist]),
    createElement(".field", createElement("span", getText("bin")), renderBinOptions()),
    createElement(
      ".capture-options",
      renderCityField(handleCityChange),
      renderDetailSwitch(values.detail, (detail) => setOption("detail", detail)),
    ),
  );
  return { element, validateForm };
}
