// The open events and then the closed ones. They are separate lists, so that newer events never
// move an old one that is still open to a later page.

import { getRuleName } from "../cameras/camera-status.js";
import { requestJson } from "../core/api.js";
import { formatTime } from "../core/format.js";
import { getText } from "../core/i18n.js";
import { positionBox } from "../images/frame.js";
import { createTile } from "../images/tile.js";
import { createElement, setChildren, updateChildren } from "../ui/dom.js";
import { createPagedList } from "../ui/live-list.js";
import { startLiveView } from "../ui/live-view.js";
import {
  BOX_COLOR,
  formatEventDuration,
  getEventTone,
  renderDecisionBadge,
  renderEventStateBadge,
} from "./event-summary.js";

function createEventEntry(listItem, onSelect) {
  const updateTile = createTile(listItem, () => onSelect(listItem.dataset.key));
  return (event) => {
    const { type, site, camera, boxes, image: size, image_url: url } = event;
    const renderBox = ({ box }) =>
      positionBox(createElement(".box", { "--color": BOX_COLOR }), box, size);
    updateTile({
      tone: getEventTone(event),
      frame: { url, size, overlay: url && boxes.map(renderBox) },
      caption: [
        createElement(
          ".row.tight",
          createElement("h3.grow", getRuleName(type)),
          renderDecisionBadge(event) || renderEventStateBadge(event),
        ),
        createElement("small", [site?.split("/").at(-1), camera].filter(Boolean).join(" · ")),
        createElement("small", `${formatTime(event.started_at)} · ${formatEventDuration(event)}`),
      ],
    });
  };
}

function createSection(state, query, onSelect, refreshView) {
  const pagedList = createPagedList({
    path: "v1/events",
    field: "events",
    query: { ...query, state },
    classNames: ".tile-grid.event-list",
    createEntry: (listItem) => createEventEntry(listItem, onSelect),
    refreshView,
  });
  const heading = createElement("h2.section-title");
  const element = createElement(
    `section.stack.${state}-events`,
    { hidden: true },
    heading,
    pagedList.elements,
  );
  const showObjects = (page) => {
    const { count, hasMore } = pagedList.showObjects(page);
    updateChildren(heading, `${getText(`event_state.${state}`)} · ${count}${hasMore ? "+" : ""}`);
    element.hidden = !count;
  };
  return { ...pagedList, element, showObjects };
}

/**
 * Lists the events that match the API's `query`. Returns `{elements, refreshList}`.
 *
 * `onSelect` receives the ID of a clicked event. `emptyState` is shown while none matches.
 */
export function createEventList({ query, onSelect, emptyState, signal }) {
  const emptySlot = createElement("div");
  let previousResponse = null;
  const refreshList = () => {
    previousResponse = null;
    refreshView();
  };
  const sections = (query.state ? [query.state] : ["open", "closed"]).map((state) =>
    createSection(state, query, onSelect, refreshList),
  );

  /** The revision is read first, so that a write during the other requests causes another load. */
  async function loadEvents(signal) {
    const { revision } = await requestJson("v1/events/revision", { signal });
    if (revision === previousResponse?.revision) return previousResponse;
    return {
      revision,
      pages: await Promise.all(sections.map((section) => section.loadObjects(signal))),
    };
  }

  const { status, refreshView } = startLiveView({
    load: loadEvents,
    onResponse: (response) => {
      previousResponse = response;
      sections.forEach((section, index) => section.showObjects(response.pages[index]));
      emptySlot.hidden = sections.some(({ element }) => !element.hidden);
    },
    signal,
  });
  setChildren(emptySlot, emptyState).hidden = true;
  return { elements: [status, sections.map(({ element }) => element), emptySlot], refreshList };
}
