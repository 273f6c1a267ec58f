// The tool of a regressor: one sample from a form, or a table from a file.

import { formatNumber, formatPercent } from "../core/format.js";
import { getText } from "../core/i18n.js";
import {
  renderButton,
  renderField,
  renderFileButton,
  renderSelect,
  renderTable,
} from "../ui/controls.js";
import { createElement, saveBlob, setChildren } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { renderError, renderRequest } from "../ui/notices.js";
import { createTargetFormatter, describeRowError, getColumnName } from "./quantities.js";
import { renderResultCard } from "./result-card.js";
import { createSampleForm } from "./sample-form.js";

const ROWS_PER_PAGE = 200;
const ROW_ERROR_CODES = ["out_of_range", "invalid_row"];

const getIntervalName = (coverage) =>
  getText("tools.interval", { percent: formatPercent(coverage) });

function renderSampleResult(spec, { coverage, predictions: [{ value, interval }] }) {
  const formatValue = createTargetFormatter(spec);
  return [
    createElement("h3", getColumnName(spec.target)),
    createElement("p.figure", formatValue(value)),
    createElement(
      "p.muted",
      getIntervalName(coverage),
      " ",
      createElement("b", interval.map(formatValue).join(" – ")),
    ),
  ];
}

/** Rows with an error are listed first. */
function renderTableResult(
  spec,
  { coverage, predictions, row_numbers: rowNumbers, csv },
  fileName,
) {
  const formatValue = createTargetFormatter(spec);
  const indexes = [...predictions.keys()];
  const errorIndexes = indexes.filter((index) => predictions[index].error);
  const sortedIndexes = errorIndexes.concat(indexes.filter((index) => !predictions[index].error));
  const tableSlot = createElement(".stack");
  const renderRow = (index) => {
    const { value, interval, error } = predictions[index];
    if (error)
      return [
        rowNumbers[index],
        "–",
        createElement("span.error-text", describeRowError(spec, error)),
      ];
    return [rowNumbers[index], formatValue(value), interval.map(formatValue).join(" – ")];
  };
  const showRows = (rowCount) =>
    setChildren(
      tableSlot,
      renderTable(
        [getText("tools.row"), getColumnName(spec.target), getIntervalName(coverage)],
        sortedIndexes.slice(0, rowCount).map(renderRow),
      ),
      rowCount < indexes.length &&
        renderButton("", () => showRows(rowCount + ROWS_PER_PAGE), getText("load_more")),
    );
  const downloadCsv = () =>
    saveBlob(
      new Blob(["\ufeff", csv], { type: "text/csv" }),
      `${fileName.replace(/\.\w+$/, "")}-answers.csv`,
    );
  const counts = {
    count: formatNumber(indexes.length),
    errorCount: formatNumber(errorIndexes.length),
  };
  return [
    createElement(
      ".spread",
      createElement("h3", fileName),
      renderButton(".compact", downloadCsv, renderIcon("download"), getText("tools.download")),
    ),
    createElement(
      "p.muted",
      getText(errorIndexes.length ? "tools.row_counts" : "tools.row_count", counts),
    ),
    showRows(ROWS_PER_PAGE),
  ];
}

/** `runModel(route, query, body)` sends `request`, which is a `LatestRequest`. */
export function createRegressionTool({ spec }, request, runModel) {
  const results = createElement("section.stack.regression-results");
  // `input` is the `FormData` or the table `File` of the latest request.
  let [input, charset] = [null, ""];

  async function submitInput(newInput) {
    input = newInput;
    await (input instanceof File
      ? runModel("table", { charset }, input)
      : runModel("predict", {}, input));
    results.scrollIntoView({ block: "nearest", behavior: "smooth" });
  }

  function clearResult() {
    input = null;
    request.clear();
    updateResults();
  }

  function updateResults() {
    const { error } = request;
    if (ROW_ERROR_CODES.includes(error?.code))
      return setChildren(results, renderError(error, null, describeRowError(spec, error.message)));
    const renderResponse = (response) =>
      renderResultCard(
        response,
        input instanceof File
          ? renderTableResult(spec, response, input.name)
          : renderSampleResult(spec, response),
      );
    return setChildren(
      results,
      renderRequest(request, renderResponse) ||
        createElement("p.placeholder.desktop-only", getText("tools.placeholder")),
    );
  }

  function renderUploadCard() {
    const selectCharset = (value) => {
      charset = value;
      if (input instanceof File) submitInput(input);
    };
    return createElement(
      ".card.stack",
      createElement("h2", getText("tools.table")),
      createElement(
        "p.muted",
        getText("tools.columns", {
          names: spec.fields.map(getColumnName).join(getText("list_separator")),
        }),
      ),
      createElement(
        ".row.baseline",
        renderFileButton(
          "",
          { accept: ".csv,.tsv,.txt,.xlsx,.json", name: "table" },
          submitInput,
          renderIcon("file"),
          getText("tools.select_table"),
        ),
        renderField(
          getText("tools.charset"),
          renderSelect(
            "charset",
            [
              ["", "UTF-8"],
              ["gb18030", getText("tools.gb18030")],
            ],
            charset,
            selectCharset,
          ),
        ),
      ),
    );
  }

  const renderForm = createSampleForm(spec, clearResult, submitInput);
  request.onChange = updateResults;
  return {
    renderTool: () =>
      createElement(".regression-layout", renderForm(), updateResults(), renderUploadCard()),
    acceptFile: submitInput,
    repeatRequest: () => input && submitInput(input),
  };
}
