// The dialog that selects the correct catalogue entry for a box.

import { getText, localizeText } from "../core/i18n.js";
import { LatestRequest } from "../core/latest-request.js";
import { renderBadge, renderBinBadge, renderButton } from "../ui/controls.js";
import { openDialog } from "../ui/dialog.js";
import { createElement, setChildren } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { renderError, renderSpinner } from "../ui/notices.js";
import {
  addRecentItemKey,
  getFrequentItemKeys,
  loadCatalogue,
  predictItemKeys,
} from "./catalogue.js";

const matchesQuery = ({ name, aliases, isNotWaste }, query) =>
  [name.zh, name.en, ...aliases, isNotWaste ? getText("item.not_waste") : ""].some((text) =>
    text.toLowerCase().includes(query),
  );

/** `item` is `{box}` for a new item. `onSelect` receives an entry, or null for a removal. */
export function openItemPicker({ image, result, item, onSelect }) {
  const choiceList = createElement(".choices", renderSpinner());
  const searchInput = createElement("input", {
    type: "search",
    maxLength: 200,
    placeholder: getText("lookup.placeholder"),
    "aria-label": getText("lookup.label"),
  });
  const searchRequest = new LatestRequest(renderChoices);
  let [entries, predictedKeys] = [null, null];

  function selectEntry(entry) {
    if (entry) addRecentItemKey(entry.item);
    dialog.close();
    onSelect(entry);
  }

  function renderChoice(entry) {
    const badge = entry.isNotWaste
      ? renderBadge("neutral", getText("item.not_waste"))
      : renderBinBadge(entry.category, result.city);
    return createElement(
      "button",
      { value: entry.item, onclick: () => selectEntry(entry) },
      createElement("span", localizeText(entry.name)),
      badge,
    );
  }

  function renderGroup(title, keys) {
    const groupEntries = [...new Set(keys)].flatMap(
      (key) => entries.find((entry) => entry.item === key) ?? [],
    );
    return (
      groupEntries.length > 0 &&
      createElement("section", createElement("h3", title), groupEntries.map(renderChoice))
    );
  }

  function renderSearchResults(query) {
    // The server also resolves synonyms. The local matches are available offline.
    const { items = [], suggestions = [] } = searchRequest.response ?? {};
    const matches = [
      ...entries.filter((entry) => matchesQuery(entry, query)),
      ...items,
      ...suggestions,
    ];
    return (
      renderGroup(
        getText("picker.matches"),
        matches.map((entry) => entry.item),
      ) ||
      (searchRequest.isPending
        ? renderSpinner()
        : createElement("p.muted", getText("lookup.no_match")))
    );
  }

  function renderSuggestions() {
    if (!predictedKeys) return renderSpinner();
    const likelyKeys = [item.item, ...predictedKeys];
    const frequentKeys = getFrequentItemKeys().filter((key) => !likelyKeys.includes(key));
    return [
      renderGroup(getText("picker.likely"), likelyKeys),
      renderGroup(getText("picker.frequent"), frequentKeys),
    ];
  }

  function renderChoices() {
    const query = searchInput.value.trim().toLowerCase();
    if (entries) setChildren(choiceList, query ? renderSearchResults(query) : renderSuggestions());
  }

  async function loadEntries() {
    try {
      ({ entries } = await loadCatalogue(result.city));
      renderChoices();
    } catch (error) {
      setChildren(choiceList, renderError(error, loadEntries));
    }
  }

  searchInput.oninput = () => {
    const query = searchInput.value.trim();
    if (query) searchRequest.send("v1/items", { query: { q: query, city: result.city } });
    else renderChoices();
  };
  const dialog = openDialog(
    getText("picker.title"),
    createElement(".picker-search", image.renderCrop(item.box, result.image), searchInput),
    choiceList,
    item.item &&
      renderButton(".danger", () => selectEntry(null), renderIcon("bin"), getText("picker.remove")),
  );
  loadEntries();
  predictItemKeys(image, item.box, result.image).then((keys) => {
    predictedKeys = keys;
    if (!searchInput.value) renderChoices();
  });
}
