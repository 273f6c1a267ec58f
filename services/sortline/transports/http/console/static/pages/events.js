// The cameras' events, with filters. The route's argument selects the one whose dialog is open.

import { getRuleName } from "../cameras/camera-status.js";
import { renderSetupHelp } from "../cameras/setup-help.js";
import { requestJson } from "../core/api.js";
import { getText } from "../core/i18n.js";
import { replaceRoute } from "../core/routes.js";
import { createChildController } from "../core/signals.js";
import { openEventDialog } from "../events/event-dialog.js";
import { createEventList } from "../events/event-list.js";
import { EVENT_TYPES } from "../events/event-summary.js";
import { buildFilterQuery, renderDateFilters, renderSiteFilter } from "../inspections/filters.js";
import { renderField, renderPageHeading, renderSegments, renderSelect } from "../ui/controls.js";
import { createElement, setChildren } from "../ui/dom.js";
import { renderEmptyState } from "../ui/notices.js";

/** The API's parameters for each value of the `status` filter. */
const STATUS_QUERIES = new Map([
  ["", {}],
  ["unhandled", { acknowledged: "false", false_alarm: "false" }],
  ["open", { state: "open" }],
  ["closed", { state: "closed" }],
  ["false_alarm", { false_alarm: "true" }],
]);

/** `camerasPromise` resolves to the cameras, or to null. The panel is collapsible on a phone. */
function renderFilterPanel(filters, camerasPromise, onChange) {
  const renderFilterSelect = (name, options) =>
    renderField(
      getText(`filter.${name}`),
      renderSelect(name, [["", getText("filter.all")], ...options], filters[name] ?? "", (value) =>
        onChange({ [name]: value }),
      ),
    );
  // `filters.camera` may have been removed from the cameras file.
  const renderCameraSelect = (cameras) => {
    const ids = new Set([...cameras.map(({ id }) => id), filters.camera].filter(Boolean));
    return renderFilterSelect(
      "camera",
      [...ids].map((id) => [id, id]),
    );
  };
  const cameraSlot = createElement(".camera-filter", renderCameraSelect([]));
  camerasPromise.then((cameras) => cameras && setChildren(cameraSlot, renderCameraSelect(cameras)));
  const sites = camerasPromise.then((cameras) => cameras?.flatMap(({ site }) => site ?? []) ?? []);
  const hasFilters = ["site", "camera", "type", "from", "to"].some((name) => filters[name]);
  return createElement(
    "details.filter-panel",
    { open: hasFilters || matchMedia("(min-width: 900px)").matches },
    createElement("summary", getText("filter.title")),
    createElement(
      ".filters",
      renderSiteFilter(filters, onChange, sites),
      cameraSlot,
      renderFilterSelect(
        "type",
        EVENT_TYPES.map((type) => [type, getRuleName(type)]),
      ),
      renderDateFilters(filters, onChange),
    ),
  );
}

export function renderPage({ argument, query: filters, signal }) {
  const results = createElement(".stack");
  const emptyState = createElement("div", renderEmptyState("bell", getText("events.empty")));
  const camerasPromise = requestJson("v1/cameras", { signal }).then(
    ({ cameras }) => cameras,
    () => null, // the event list reports a failed connection
  );
  let [listController, eventList] = [null, null];

  function selectEvent(id) {
    replaceRoute(`events/${id}`, filters);
    openEventDialog(id, () => eventList.refreshList()).addEventListener(
      "close",
      () => replaceRoute("events", filters),
      { signal },
    );
  }

  function applyFilters(changes) {
    Object.assign(filters, changes);
    replaceRoute("events", filters);
    listController?.abort();
    listController = createChildController(signal);
    const { camera, type, status = "" } = filters;
    eventList = createEventList({
      query: { ...buildFilterQuery(filters), camera, type, ...STATUS_QUERIES.get(status) },
      onSelect: selectEvent,
      emptyState,
      signal: listController.signal,
    });
    setChildren(results, eventList.elements);
  }

  camerasPromise.then(
    (cameras) => cameras?.length === 0 && setChildren(emptyState, renderSetupHelp()),
  );
  applyFilters({});
  if (argument) selectEvent(argument);
  const statusOptions = [...STATUS_QUERIES.keys()].map((status) => [
    status,
    getText(status ? `events.filter.${status}` : "filter.all"),
  ]);
  return [
    renderPageHeading(
      getText("page.events"),
      renderSegments("status", statusOptions, filters.status ?? "", (status) =>
        applyFilters({ status }),
      ),
    ),
    renderFilterPanel(filters, camerasPromise, applyFilters),
    results,
  ];
}
