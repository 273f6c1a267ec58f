// Each camera's state and last frame. The route's `camera` selects the one whose dialog is open.

import { openCameraDialog } from "../cameras/camera-dialog.js";
import {
  describeCameraError,
  getLastFrame,
  hasCameraError,
  renderStateBadge,
} from "../cameras/camera-status.js";
import { renderSetupHelp } from "../cameras/setup-help.js";
import { requestJson } from "../core/api.js";
import { formatTime } from "../core/format.js";
import { getText } from "../core/i18n.js";
import { replaceRoute } from "../core/routes.js";
import { isWithinSite, normalizeSite } from "../core/sites.js";
import { createTile } from "../images/tile.js";
import { renderSiteFilter } from "../inspections/filters.js";
import { renderBadge, renderField, renderPageHeading, renderSegments } from "../ui/controls.js";
import { createElement, updateChildren } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { createListUpdater } from "../ui/live-list.js";
import { startLiveView } from "../ui/live-view.js";
import { renderEmptyState } from "../ui/notices.js";

/** The predicate of each value of the `state` filter. */
const STATE_FILTERS = new Map([
  ["", () => true],
  ["online", ({ state }) => state === "online"],
  ["error", hasCameraError],
  ["events", ({ open_events: count }) => count > 0],
]);

const ID_COLLATOR = new Intl.Collator("zh", { numeric: true }); // station-9 precedes station-10

const normalizeText = (text) => text.normalize("NFKC").toLowerCase();

function matchesFilters({ id, site }, filters) {
  const siteRoot = normalizeSite(filters.site ?? "");
  const searchedText = normalizeText(`${id} ${site ?? ""}`);
  return (
    (!siteRoot || isWithinSite(site ?? "", siteRoot)) &&
    normalizeText(filters.search ?? "")
      .split(/\s+/)
      .every((word) => searchedText.includes(word))
  );
}

function createCameraEntry(listItem, onSelect) {
  const updateTile = createTile(listItem, () => onSelect(listItem.dataset.key));
  return (camera) => {
    const { id, site, open_events: eventCount, frame_at: frameAt } = camera;
    const details = [describeCameraError(camera), frameAt && formatTime(frameAt)];
    const eventBadge = renderBadge(
      "event-count",
      renderIcon("bell"),
      getText("camera.event_count", { count: eventCount }),
    );
    updateTile({
      tone: hasCameraError(camera) ? "stale" : eventCount ? "fail" : "neutral",
      frame: getLastFrame(camera),
      caption: [
        createElement(".spread", createElement("h3", id), renderStateBadge(camera)),
        createElement("small", site?.split("/").slice(-2).join(" / ") ?? getText("site.none")),
        createElement("small", details.filter(Boolean).join(" · ") || getText("camera.no_frame")),
        eventCount > 0 && eventBadge,
      ],
    });
  };
}

export function renderPage({ query: { camera: initialId, ...filters }, signal }) {
  const [list, emptySlot] = [createElement("ul.tile-grid.camera-list"), createElement("div")];
  const updateList = createListUpdater(list, (listItem) =>
    createCameraEntry(listItem, selectCamera),
  );
  const countElements = new Map(
    [...STATE_FILTERS.keys()].map((state) => [state, createElement("b")]),
  );
  const sites = Promise.withResolvers();
  let [cameras, selection] = [null, null];

  const findCamera = (id) => cameras.find((camera) => camera.id === id);

  function selectCamera(id) {
    replaceRoute("cameras", { ...filters, camera: id });
    selection = { id, ...openCameraDialog(findCamera(id)) };
    const clearSelection = () => {
      selection = null;
      replaceRoute("cameras", filters);
    };
    selection.dialog.addEventListener("close", clearSelection, { signal });
  }

  function renderEmptyList() {
    return cameras.length
      ? renderEmptyState("search", getText("cameras.no_match"))
      : renderSetupHelp();
  }

  function updateView() {
    const matchingCameras = cameras.filter((camera) => matchesFilters(camera, filters));
    for (const [state, predicate] of STATE_FILTERS)
      updateChildren(countElements.get(state), matchingCameras.filter(predicate).length);
    const visibleCameras = matchingCameras.filter(
      STATE_FILTERS.get(filters.state) ?? STATE_FILTERS.get(""),
    );
    updateList(visibleCameras);
    updateChildren(emptySlot, !visibleCameras.length && renderEmptyList());
    filterBar.hidden = !cameras.length;
  }

  function applyFilters(changes) {
    Object.assign(filters, changes);
    replaceRoute("cameras", filters);
    updateView();
  }

  function showCameras(response) {
    const isFirstResponse = cameras === null;
    cameras = response.cameras.sort((a, b) => ID_COLLATOR.compare(a.id, b.id));
    sites.resolve(cameras.flatMap(({ site }) => site ?? []));
    updateView();
    if (isFirstResponse && findCamera(initialId)) selectCamera(initialId);
    const selectedCamera = findCamera(selection?.id);
    if (selectedCamera) selection.updateDialog(selectedCamera);
  }

  const searchInput = createElement("input", {
    type: "search",
    name: "search",
    value: filters.search ?? "",
    placeholder: getText("cameras.search_placeholder"),
    autocomplete: "off",
    oninput: () => applyFilters({ search: searchInput.value }),
  });
  const stateOptions = [...countElements].map(([state, countElement]) => [
    state,
    createElement(
      "span",
      getText(state ? `cameras.filter.${state}` : "filter.all"),
      " ",
      countElement,
    ),
  ]);
  const filterBar = createElement(
    ".filters.camera-filters",
    { hidden: true },
    renderField(getText("cameras.search"), searchInput),
    renderSiteFilter(filters, applyFilters, sites.promise),
    renderSegments("state", stateOptions, filters.state ?? "", (state) => applyFilters({ state })),
  );
  const { status } = startLiveView({
    load: (signal) => requestJson("v1/cameras", { signal }),
    onResponse: showCameras,
    signal,
  });
  return [renderPageHeading(getText("page.cameras")), filterBar, status, list, emptySlot];
}
