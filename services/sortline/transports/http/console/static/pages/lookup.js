// Finds an item's bin by its name.

import { city } from "../core/cities.js";
import { getText, language, localizeText } from "../core/i18n.js";
import { LatestRequest } from "../core/latest-request.js";
import {
  renderBadge,
  renderBinBadge,
  renderButton,
  renderCityField,
  renderField,
  renderPageHeading,
} from "../ui/controls.js";
import { createElement, setChildren } from "../ui/dom.js";
import { renderNotice, renderRequest } from "../ui/notices.js";

let queryText = "";

function renderSource({ title, url }) {
  const citation = /^https?:/.test(url)
    ? createElement("a", { href: url, target: "_blank", rel: "noreferrer" }, title)
    : title;
  return createElement("small", getText("lookup.source"), citation);
}

function renderItem({ name, category, advice, source, match, in_catalogue: isInCatalogue }) {
  const badge =
    category || isInCatalogue
      ? renderBinBadge(category)
      : renderBadge("fail", getText("lookup.no_bin"));
  return createElement(
    "li.card",
    createElement(".spread", createElement("h3", localizeText(name)), badge),
    createElement("small", language === "zh" ? name.en : name.zh),
    match === "partial" && createElement("p", renderBadge("neutral", getText("lookup.partial"))),
    createElement("p.muted", localizeText(advice)),
    source && renderSource(source),
  );
}

function renderItems(items) {
  if (!items.length) return renderNotice(getText("lookup.no_match"));
  const isPartial = items.some(({ match }) => match === "partial");
  return [
    isPartial && renderNotice(getText("lookup.partial_notice")),
    createElement("ul.grid", items.map(renderItem)),
  ];
}

/** A suggestion has no bin badge, because it is a different item from the one in the query. */
function renderSuggestions(suggestions, onSelect) {
  const renderSuggestion = ({ name }) =>
    renderButton(".chip", () => onSelect(localizeText(name)), localizeText(name));
  return (
    suggestions.length > 0 && [
      createElement("small", getText("lookup.suggestions")),
      createElement(".row", suggestions.map(renderSuggestion)),
    ]
  );
}

export function renderPage({ signal }) {
  const results = createElement(".stack");
  const searchInput = createElement("input", {
    type: "search",
    value: queryText,
    maxLength: 200,
    placeholder: getText("lookup.placeholder"),
    oninput: searchItems,
  });
  const renderResponse = ({ items, suggestions }) => [
    renderItems(items),
    renderSuggestions(suggestions, selectName),
  ];
  const searchRequest = new LatestRequest(() =>
    setChildren(results, renderRequest(searchRequest, renderResponse)),
  );

  function searchItems() {
    queryText = searchInput.value;
    searchRequest.send("v1/items", { query: { q: queryText.trim(), city: city.name } });
  }

  function selectName(name) {
    searchInput.value = name;
    searchItems();
  }

  signal.addEventListener("abort", () => searchRequest.clear());
  searchItems();
  return [
    renderPageHeading(getText("lookup.title")),
    createElement(
      ".lookup-form",
      renderField(getText("lookup.label"), searchInput),
      renderCityField(searchItems),
    ),
    results,
  ];
}
