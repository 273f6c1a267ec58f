// Form controls, badges and tables.

import { cities, city, getBinColor, getBinName, selectCity } from "../core/cities.js";
import { getText, localizeText } from "../core/i18n.js";
import { createElement } from "./dom.js";
import { renderIcon } from "./icons.js";

export const renderField = (label, control, hint) =>
  createElement(
    "label.field",
    createElement("span", label),
    control,
    hint && createElement("small", hint),
  );

/** `classNames` is a selector suffix, such as ".primary". */
export const renderButton = (classNames, onclick, ...children) =>
  createElement(`button${classNames}`, { type: "button", onclick }, children);

export const renderIconButton = (iconName, label, onclick) =>
  createElement(
    "button.quiet",
    { type: "button", title: label, "aria-label": label, onclick },
    renderIcon(iconName),
  );

/** `options` is a list of [value, label]. */
export function renderSelect(name, options, selectedValue, onChange) {
  const renderOption = ([value, label]) =>
    createElement("option", { value, selected: value === selectedValue }, label);
  return createElement(
    "select",
    { name, onchange: ({ target }) => onChange(target.value) },
    options.map(renderOption),
  );
}

/** A radio group that is styled as one row of segments. Takes the arguments of `renderSelect`. */
export function renderSegments(name, options, selectedValue, onChange) {
  const renderSegment = ([value, label]) => {
    const properties = {
      type: "radio",
      name,
      value,
      checked: value === selectedValue,
      onchange: () => onChange(value),
    };
    return createElement("label", createElement("input.overlay", properties), label);
  };
  return createElement(".segments", { role: "radiogroup" }, options.map(renderSegment));
}

export function renderSwitch(name, label, checked, onChange) {
  const onchange = ({ target }) => onChange(target.checked);
  const input = createElement("input", {
    type: "checkbox",
    role: "switch",
    name,
    checked,
    onchange,
  });
  return createElement("label.switch", input, createElement("span", label));
}

/** `detail` and the argument of `onChange` are "standard" or "high". */
export const renderDetailSwitch = (detail, onChange) =>
  renderSwitch("detail", getText("detail"), detail === "high", (isHigh) =>
    onChange(isHigh ? "high" : "standard"),
  );

export function renderFileButton(classNames, inputProperties, onFile, ...children) {
  const input = createElement("input.hidden", { type: "file", ...inputProperties });
  input.onchange = () => {
    const [file] = input.files;
    input.value = ""; // selecting the same file again must fire `change`
    if (file) onFile(file);
  };
  return createElement(`label.button${classNames}`, input, children);
}

export function renderCityField(onChange) {
  const options = cities.map(({ name, title }) => [name, localizeText(title)]);
  const handleChange = (name) => {
    selectCity(name);
    onChange();
  };
  return renderField(getText("city"), renderSelect("city", options, city.name, handleChange));
}

/** `tone` is "pass", "fail", "review", "simulated" or "neutral". */
export const renderBadge = (tone, ...children) => createElement(`span.badge.${tone}`, children);

export const renderBinBadge = (category, cityName) =>
  createElement(
    "span.badge.filled",
    { "--color": getBinColor(category, cityName) },
    getBinName(category, cityName),
  );

export function renderTable(headings, rows) {
  const renderRow = (tag, cells) =>
    createElement(
      "tr",
      cells.map((cell) => createElement(tag, cell)),
    );
  const body = createElement(
    "tbody",
    rows.map((cells) => renderRow("td", cells)),
  );
  return createElement(
    ".scrollable",
    createElement("table", createElement("thead", renderRow("th", headings)), body),
  );
}

/** `fields` is a list of [name, value]. A field without a value is omitted. */
export const renderDefinitions = (fields, classNames = "") =>
  createElement(
    `dl${classNames}`,
    fields.map(([name, value]) => value && [createElement("dt", name), createElement("dd", value)]),
  );

export const renderPageHeading = (title, ...actions) =>
  createElement(
    ".page-heading",
    createElement("h1", title),
    actions.length > 0 && createElement(".row", actions),
  );
