// A tool for each model that the inspection page does not run, built from the model's manifest.

import { getText } from "../core/i18n.js";
import { LatestRequest } from "../core/latest-request.js";
import { createImageTool } from "../tools/image-tool.js";
import {
  getModelDescription,
  getModelTitle,
  hasTool,
  renderUnavailableModels,
  sortByReadiness,
} from "../tools/model-list.js";
import { createRegressionTool } from "../tools/regression-tool.js";
import { renderField, renderSelect } from "../ui/controls.js";
import { createElement, setChildren } from "../ui/dom.js";
import { renderEmptyState, renderRequest } from "../ui/notices.js";

/** Each tool keeps its inputs and results across navigation. Keyed by model name and version. */
const tools = new Map();
let currentTool = null;

export const acceptFile = (file) => currentTool?.acceptFile(file);

function createTool(model) {
  const request = new LatestRequest();
  const runModel = (route, query, body) => {
    // The default version is not pinned, so that a canary or a promotion still applies.
    const isDefault = model.status === "ready" && tool.version === model.version;
    return request.send(`v1/models/${model.name}/${route}`, {
      query: { ...query, version: !isDefault && tool.version },
      body,
    });
  };
  const createForTask = model.spec.task === "regress" ? createRegressionTool : createImageTool;
  const tool = { version: model.version, ...createForTask(model, request, runModel) };
  return tool;
}

function renderSimulationNotice(model, version) {
  const isSimulated =
    version === model.version ? model.trained_on === "simulated" : version === "demo";
  return (
    isSimulated &&
    createElement(
      "p.notice.simulated",
      createElement("strong", getText("simulated")),
      " ",
      getText("simulated.explanation"),
    )
  );
}

function renderTool(model) {
  const toolKey = `${model.name} ${model.version}`;
  if (!tools.has(toolKey)) tools.set(toolKey, createTool(model));
  const tool = (currentTool = tools.get(toolKey));
  const noticeSlot = createElement("div", renderSimulationNotice(model, tool.version));
  const selectVersion = (version) => {
    tool.version = version;
    setChildren(noticeSlot, renderSimulationNotice(model, version));
    tool.repeatRequest();
  };
  const versionSelect = renderSelect(
    "version",
    model.versions.map((version) => [version, version]),
    tool.version,
    selectVersion,
  );
  const title = createElement(
    "div",
    createElement("h1", getModelTitle(model.name)),
    createElement("p.muted.desktop-only", getModelDescription(model)),
  );
  return [
    createElement(
      ".spread",
      title,
      model.versions.length > 1 && renderField(getText("version"), versionSelect),
    ),
    noticeSlot,
    tool.renderTool(),
  ];
}

export function renderPage({ argument, signal }) {
  const container = createElement(".stack");
  const renderModels = ({ models, unavailable }) => {
    const toolModels = sortByReadiness(models).filter(hasTool);
    const selectedModel = toolModels.find(({ name }) => name === argument) ?? toolModels[0];
    const renderTab = (model) =>
      createElement(
        "a",
        { href: `#tools/${model.name}`, "aria-current": model === selectedModel },
        getModelTitle(model.name),
      );
    return [
      renderUnavailableModels(unavailable),
      selectedModel
        ? [
            createElement(".segments.tool-tabs", toolModels.map(renderTab)),
            renderTool(selectedModel),
          ]
        : renderEmptyState("gauge", getText("tools.empty")),
    ];
  };
  const listRequest = new LatestRequest(() =>
    setChildren(container, renderRequest(listRequest, renderModels)),
  );
  currentTool = null;
  signal.addEventListener("abort", () => listRequest.clear());
  listRequest.send("v1/models");
  return container;
}
