// The tool of a detector or a classifier.

import { getText } from "../core/i18n.js";
import { LatestRequest } from "../core/latest-request.js";
import { DisplayImage } from "../images/display-image.js";
import { renderDropZone, renderImageButtons } from "../images/inputs.js";
import { renderImagePanel } from "../images/viewer.js";
import { renderDetailSwitch, renderField, renderSelect } from "../ui/controls.js";
import { createElement, setChildren } from "../ui/dom.js";
import { renderRequest } from "../ui/notices.js";
import { createAnnotations, renderImageSummary } from "./image-results.js";
import { renderResultCard } from "./result-card.js";

const GRID_SIDES = ["2", "3", "4", "5", "6"];

/** `runModel(route, query, body)` sends `request`, which is a `LatestRequest`. */
export function createImageTool(model, request, runModel) {
  const { spec } = model;
  const hasGridOption = spec.task === "classify" && !spec.tiles;
  const options = { tiles: hasGridOption && "3", detail: spec.task === "detect" && "standard" };
  const container = createElement("div");
  const detectorRequest = new LatestRequest(updateView);
  let image = null;

  const repeatRequest = () => image && runModel("predict", options, image.file);

  function acceptFile(file) {
    image?.release();
    image = new DisplayImage(file);
    image.load().then(updateView);
    repeatRequest();
    if (spec.litter_labels?.length)
      detectorRequest.send("v1/models/waste-detector/predict", {
        query: { detail: "high" },
        body: file,
      });
    scrollTo(0, 0);
  }

  function renderOptions() {
    const setOption = (name, value) => {
      options[name] = value;
      repeatRequest();
    };
    const gridOptions = [
      ["", getText("tools.whole_image")],
      ...GRID_SIDES.map((side) => [side, `${side} × ${side}`]),
    ];
    return [
      options.detail && renderDetailSwitch(options.detail, (detail) => setOption("detail", detail)),
      hasGridOption &&
        image &&
        renderField(
          getText("tools.grid"),
          renderSelect("tiles", gridOptions, options.tiles, (side) => setOption("tiles", side)),
        ),
    ];
  }

  function updateView() {
    if (!image)
      return setChildren(
        container,
        createElement(".stack", renderDropZone(acceptFile), renderOptions()),
      );
    const { response } = request;
    const annotations = response
      ? createAnnotations(spec, response, detectorRequest.response?.detections)
      : [];
    const workspace = createElement(
      ".workspace",
      createElement(
        "section.stack.status-area",
        renderRequest(request, () =>
          renderResultCard(response, renderImageSummary(model, response, detectorRequest)),
        ),
      ),
      createElement(
        "section.stack.image-area",
        renderImagePanel(image, response?.image, annotations),
        createElement(".row.toolbar", renderImageButtons(acceptFile)),
      ),
      createElement(".detail-area", renderOptions()),
    );
    return setChildren(container, workspace);
  }

  request.onChange = updateView;
  return { renderTool: updateView, acceptFile, repeatRequest };
}
