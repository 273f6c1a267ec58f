// The form for one sample of a regressor.

import { getText } from "../core/i18n.js";
import { DisplayImage } from "../images/display-image.js";
import { IMAGE_TYPES } from "../images/inputs.js";
import { renderButton, renderField, renderFileButton, renderSelect } from "../ui/controls.js";
import { createElement, setChildren } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { formatRange, getColumnName, listUnits, selectUnit } from "./quantities.js";

const computeMidpoint = ({ range: [low, high], logarithmic }) =>
  logarithmic ? Math.sqrt(low * high) : (low + high) / 2;

/** Returns a function that renders the form with its current values. `onSubmit` receives a `FormData`. */
export function createSampleForm({ fields: columns }, onInput, onSubmit) {
  const form = createElement("form.card.stack");
  const createState = (column) => ({
    text: column.choices?.[0].name ?? "",
    factor: column.choices ? 1 : selectUnit(column, computeMidpoint(column))[0],
    image: null,
  });
  const states = new Map(columns.map((column) => [column, createState(column)]));

  function updateState(column, changes) {
    Object.assign(states.get(column), changes);
    onInput();
  }

  function renderImageField(column, numberInput) {
    const { image } = states.get(column);
    const setImage = async (file) => {
      const newImage = file && new DisplayImage(file);
      await newImage?.load();
      image?.release();
      updateState(column, { image: newImage });
      renderForm();
    };
    const preview = image
      ? (image.element ?? image.file.name)
      : [renderIcon("image"), getText("image")];
    Object.assign(numberInput, {
      placeholder: getText("tools.mean_level"),
      ariaLabel: getColumnName(column),
    });
    return createElement(
      ".field.image-field",
      createElement("span", getColumnName(column)),
      renderFileButton(
        "",
        { accept: IMAGE_TYPES, "aria-label": getColumnName(column) },
        setImage,
        preview,
      ),
      image
        ? renderButton("", () => setImage(null), getText("remove"))
        : [numberInput, createElement("small", formatRange(column))],
    );
  }

  function renderColumn(column) {
    const [{ name, choices }, { text, factor }] = [column, states.get(column)];
    if (choices) {
      const options = choices.map((choice) => [choice.name, getColumnName(choice)]);
      return renderField(
        getColumnName(column),
        renderSelect(name, options, text, (value) => updateState(column, { text: value })),
      );
    }
    const oninput = ({ target }) => updateState(column, { text: target.value });
    const input = createElement("input", {
      name,
      type: "number",
      step: "any",
      required: true,
      value: text,
      oninput,
    });
    if (column.photo) return renderImageField(column, input);
    const units = listUnits(column);
    const unitControl =
      units.length > 1
        ? renderSelect(`${name}-unit`, units, factor, (value) =>
            updateState(column, { factor: Number(value) }),
          )
        : createElement("span.muted", column.unit);
    return renderField(
      getColumnName(column),
      createElement(".input-group", input, unitControl),
      formatRange(column),
    );
  }

  function fillExample() {
    for (const column of columns.filter(({ range }) => range)) {
      const { factor } = createState(column);
      updateState(column, {
        factor,
        text: String(Number((computeMidpoint(column) / factor).toPrecision(3))),
      });
    }
    renderForm();
  }

  function renderForm() {
    return setChildren(
      form,
      createElement("h2", getText("tools.single_sample")),
      createElement(".fields", columns.filter(({ photo }) => !photo).map(renderColumn)),
      createElement(".fields.image-fields", columns.filter(({ photo }) => photo).map(renderColumn)),
      createElement(
        ".row",
        createElement("button.primary", getText("tools.estimate")),
        renderButton(".quiet", fillExample, getText("tools.example")),
      ),
    );
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    const body = new FormData();
    for (const [{ name }, { text, factor, image }] of states)
      body.append(name, image?.file ?? (factor === 1 ? text : text * factor));
    onSubmit(body);
  };
  return renderForm;
}
