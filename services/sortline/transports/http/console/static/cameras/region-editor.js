// The dialog that edits a camera's zones and masks on its last frame, and shows their YAML.
// It sends nothing to the server: only the cameras file configures a camera.

import { getText } from "../core/i18n.js";
import { createLazyFrame } from "../images/tile.js";
import { createZoomableViewport } from "../images/viewer.js";
import { renderButton, renderField } from "../ui/controls.js";
import { openDialog } from "../ui/dialog.js";
import { createElement, setChildren, updateChildren } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { getLastFrame } from "./camera-status.js";
import { PolygonEditor } from "./polygon-editor.js";
import { formatRegions } from "./region-yaml.js";
import {
  createRegion,
  findRegionError,
  listRegions,
  normalizeZoneName,
  renderRegions,
} from "./regions.js";

const KINDS = ["zone", "mask"];

function renderYaml(kind, text, cameraId) {
  const code = createElement("code", text);
  const copyText = ({ currentTarget }) => {
    getSelection().selectAllChildren(code);
    // `navigator.clipboard` requires a secure context, and this does not.
    if (document.execCommand("copy"))
      setChildren(currentTarget, renderIcon("check"), getText("region.copied"));
  };
  return createElement(
    "section.stack.region-yaml",
    createElement(
      ".spread",
      createElement("small", getText("region.paste_hint", { key: `${kind}s`, camera: cameraId })),
      renderButton(".compact.primary", copyText, renderIcon("copy"), getText("region.copy")),
    ),
    createElement("pre", code),
    kind === "zone" && createElement("small", getText("region.rule_hint")),
  );
}

export function openRegionEditor(camera) {
  const storedRegions = listRegions(camera);
  let regions = listRegions(camera);
  let selectedRegion = null;
  const { element: frameElement, updateFrame } = createLazyFrame();
  const polygonEditor = new PolygonEditor(updateView);
  const [regionList, kindHint, outputSlot] = [".contents", "small", ".stack"].map((selector) =>
    createElement(selector),
  );
  const nameInput = createElement("input", {
    name: "zone",
    maxLength: 40,
    autocomplete: "off",
    oninput: () => {
      selectedRegion.name = normalizeZoneName(nameInput.value);
      updateView();
    },
  });
  const nameField = renderField(getText("region.name"), nameInput);
  const undoButton = renderButton(
    ".quiet",
    () => polygonEditor.undoEdit(),
    renderIcon("undo"),
    getText("undo"),
  );
  const clearButton = renderButton(
    ".quiet",
    () => polygonEditor.clearPoints(),
    renderIcon("bin"),
    getText("region.clear"),
  );

  /** Discards the regions without points, except `region`. */
  function selectRegion(region) {
    regions = [...new Set([...regions, region])].filter(
      (other) => other === region || other.points.length,
    );
    selectedRegion = region;
    nameField.hidden = region.kind !== "zone";
    nameInput.value = region.name;
    setChildren(kindHint, getText(`region.purpose.${region.kind}`));
    polygonEditor.resetPoints(region.points);
    polygonEditor.element.focus({ preventScroll: true });
  }

  function addRegion(kind) {
    selectRegion(
      createRegion(
        kind,
        regions.filter(({ points }) => points.length),
      ),
    );
  }

  function renderOutput() {
    const drawnRegions = regions.filter(({ points }) => points.length);
    const invalidRegion = drawnRegions.find((region) => findRegionError(region, drawnRegions));
    if (invalidRegion) {
      const message = getText(findRegionError(invalidRegion, drawnRegions), invalidRegion);
      return createElement("p.notice", { role: "status" }, message);
    }
    return KINDS.map((kind) => {
      const text = formatRegions(kind, drawnRegions);
      return text !== formatRegions(kind, storedRegions) && renderYaml(kind, text, camera.id);
    });
  }

  function updateView() {
    selectedRegion.points = polygonEditor.points;
    undoButton.disabled = !polygonEditor.canUndo;
    clearButton.disabled = !selectedRegion.points.length;
    const otherRegions = regions.filter((region) => region !== selectedRegion);
    // The frame is not refreshed while the dialog is open.
    updateFrame({ ...getLastFrame(camera), overlay: renderRegions(otherRegions) });
    const renderChip = (region, index) =>
      createElement(
        `button.chip.region-chip.${region.kind}`,
        { "aria-pressed": region === selectedRegion, onclick: () => selectRegion(regions[index]) },
        region.name || "…",
      );
    updateChildren(regionList, regions.map(renderChip));
    updateChildren(outputSlot, renderOutput());
  }

  frameElement.append(polygonEditor.element);
  const { viewport, zoomOutButton, zoomInButton } = createZoomableViewport(frameElement);
  const renderAddButton = (kind) =>
    renderButton(".grow", () => addRegion(kind), renderIcon("plus"), getText(`region.add.${kind}`));
  const sidebar = createElement(
    ".stack.region-sidebar",
    createElement(".row", KINDS.map(renderAddButton)),
    createElement(".row.tight", regionList),
    nameField,
    outputSlot,
    kindHint,
    createElement("small", getText("region.pointer_hint")),
    createElement("small.desktop-only", getText("region.keyboard_hint")),
  );
  const toolbar = createElement(
    ".viewer-toolbar",
    zoomOutButton,
    zoomInButton,
    undoButton,
    clearButton,
  );
  const dialog = openDialog(
    getText("region.title", { camera: camera.id }),
    viewport,
    toolbar,
    sidebar,
  );
  dialog.classList.add("viewer", "region-editor");
  viewport.tabIndex = -1; // the polygon editor takes the arrow keys
  addRegion("zone");
}
