// Each model's status, versions, scores and cards. The page polls the server while it is visible.

import { requestJson } from "../core/api.js";
import { formatFixed, formatNumber, formatPercent } from "../core/format.js";
import { getText } from "../core/i18n.js";
import { hasScope } from "../core/session.js";
import {
  getModelDescription,
  getModelTitle,
  hasTool,
  renderUnavailableModels,
  sortByReadiness,
} from "../tools/model-list.js";
import {
  renderBadge,
  renderButton,
  renderField,
  renderPageHeading,
  renderSelect,
  renderTable,
} from "../ui/controls.js";
import { openDialog } from "../ui/dialog.js";
import { createElement, setChildren } from "../ui/dom.js";
import { startLiveView } from "../ui/live-view.js";
import { renderMarkdown } from "../ui/markdown.js";

function openModelCard({ name, version, cards }) {
  const article = createElement("article.stack.prose", { lang: "en" });
  const showVersion = (selectedVersion) =>
    setChildren(article, renderMarkdown(cards[selectedVersion] ?? ""));
  const options = Object.keys(cards).map((cardVersion) => [cardVersion, cardVersion]);
  const versionField = renderField(
    getText("version"),
    renderSelect("version", options, version, showVersion),
  );
  openDialog(getModelTitle(name), versionField, showVersion(version)).classList.add("wide");
}

function renderVersionBadge(version, model) {
  const { canary, shadow, status } = model;
  if (status === "ready" && version === model.version)
    return renderBadge("pass", getText("models.default", { version }));
  if (canary?.version === version)
    return renderBadge(
      "review",
      getText("models.canary", {
        version,
        percent: formatPercent(canary.share, canary.share < 0.01 ? 2 : 0),
      }),
    );
  if (shadow === version) return renderBadge("review", getText("models.shadow", { version }));
  return renderBadge("neutral", version);
}

function renderScores(scores) {
  const rows = Object.entries(scores).map(([dataset, { metric, value, samples }]) => [
    dataset,
    getText(`metric.${metric}`, {}, metric),
    formatFixed(value, 3),
    formatNumber(samples),
  ]);
  const headings = ["dataset", "metric", "score", "sample_count"].map((name) =>
    getText(`models.${name}`),
  );
  return rows.length > 0 && renderTable(headings, rows);
}

function renderModel(model) {
  const { name, status, versions, device, precision, scores, cards } = model;
  const title = createElement(
    "div",
    createElement("h2", getModelTitle(name)),
    createElement("small", [name, device, precision].filter(Boolean).join(" · ")),
  );
  return createElement(
    "li.card.stack",
    createElement(
      ".spread",
      title,
      renderBadge(status === "ready" ? "pass" : "review", getText(`status.${status}`)),
    ),
    createElement("p.muted", getModelDescription(model)),
    createElement(
      ".row.tight",
      versions.map((version) => renderVersionBadge(version, model)),
      model.trained_on === "simulated" && renderBadge("simulated", getText("simulated")),
    ),
    renderScores(scores),
    createElement(
      ".row.card-footer",
      Object.keys(cards).length > 0 &&
        renderButton(".compact", () => openModelCard(model), getText("models.card")),
      hasScope("infer") &&
        createElement(
          "a.button.quiet.compact",
          { href: hasTool(model) ? `#tools/${name}` : "#inspect" },
          getText("models.try"),
        ),
    ),
  );
}

export function renderPage({ signal }) {
  const results = createElement(".stack");
  let renderedJson = null;
  const { status } = startLiveView({
    load: (signal) => requestJson("v1/models", { signal }),
    onResponse: (modelList) => {
      // An unchanged list is not rendered again, which would reset the focus and the selection.
      if (JSON.stringify(modelList) === renderedJson) return;
      renderedJson = JSON.stringify(modelList);
      setChildren(
        results,
        renderUnavailableModels(modelList.unavailable),
        createElement("ul.grid.model-list", sortByReadiness(modelList.models).map(renderModel)),
      );
    },
    signal,
  });
  return [renderPageHeading(getText("page.models")), status, results];
}
