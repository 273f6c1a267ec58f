// Lists whose entries are updated in place.

import { requestJson } from "../core/api.js";
import { getText } from "../core/i18n.js";
import { renderButton } from "./controls.js";
import { createElement } from "./dom.js";

const PAGE_SIZE = 24;
const MAX_PAGE_SIZE = 200; // the API's limit

/**
 * Returns a function that makes the children of `list` match an array of objects that have an `id`.
 *
 * `createEntry(element)` runs once for each new `<li>`, and returns the function that updates it
 * from an object. Entries that remain are not moved, so they keep their focus and their images.
 */
export function createListUpdater(list, createEntry) {
  const entries = new Map();
  return (objects) => {
    const ids = new Set(objects.map(({ id }) => id));
    for (const [id, { element }] of entries) {
      if (ids.has(id)) continue;
      element.remove();
      entries.delete(id);
    }
    let nextElement = list.firstChild;
    for (const object of objects) {
      if (!entries.has(object.id)) {
        const element = createElement("li", { "data-key": object.id });
        entries.set(object.id, { element, updateEntry: createEntry(element) });
      }
      const { element, updateEntry } = entries.get(object.id);
      updateEntry(object);
      if (element === nextElement) nextElement = element.nextSibling;
      else list.insertBefore(element, nextElement);
    }
  };
}

/**
 * The first pages of the API's list at `path`, whose objects are under `field`.
 *
 * `createEntry` is as in `createListUpdater`. `refreshView` must call `loadObjects`, and pass its
 * result to `showObjects`.
 */
export function createPagedList({ path, field, query, classNames, createEntry, refreshView }) {
  const list = createElement(`ul${classNames}`);
  const updateList = createListUpdater(list, createEntry);
  let [objectLimit, visibleIds] = [PAGE_SIZE, new Set()];
  const loadNextPage = () => {
    objectLimit += PAGE_SIZE;
    refreshView();
  };
  const footer = createElement(
    ".list-footer",
    renderButton("", loadNextPage, getText("load_more")),
  );

  /** On a scrolled page, new objects extend the list, so that they do not displace its last ones. */
  function computeLimit(objects) {
    const newCount = scrollY > 0 ? objects.findIndex(({ id }) => visibleIds.has(id)) : 0;
    return Math.max(objectLimit, Math.min(objectLimit + newCount, MAX_PAGE_SIZE));
  }

  async function loadObjects(signal) {
    const objects = [];
    let cursor = null;
    do {
      const limit = Math.min(objectLimit, MAX_PAGE_SIZE);
      const page = await requestJson(path, { query: { ...query, limit, cursor }, signal });
      objects.push(...page[field]);
      cursor = page.next_cursor;
    } while (cursor && objects.length < computeLimit(objects));
    return { objects, hasNextPage: cursor !== null };
  }

  /** Returns `{count, hasMore}`, where `count` is the number of entries. */
  function showObjects({ objects, hasNextPage }) {
    objectLimit = computeLimit(objects);
    const visibleObjects = objects.slice(0, objectLimit);
    const hasMore = hasNextPage || objects.length > objectLimit;
    visibleIds = new Set(visibleObjects.map(({ id }) => id));
    updateList(visibleObjects);
    footer.hidden = !hasMore;
    return { count: visibleObjects.length, hasMore };
  }

  footer.hidden = true;
  return { elements: [list, footer], loadObjects, showObjects };
}
