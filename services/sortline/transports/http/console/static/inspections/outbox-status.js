// The state of saved inspections: a banner on every page, and the list on the inspection page.

import { getBinName } from "../core/cities.js";
import { formatTime } from "../core/format.js";
import { getText } from "../core/i18n.js";
import {
  discardEntry,
  flushOutbox,
  isOwnEntry,
  isRejected,
  outbox,
  outboxEvents,
  retryEntry,
} from "../core/outbox.js";
import { getIdentity, hasInspectionScope } from "../core/session.js";
import { renderBadge, renderButton } from "../ui/controls.js";
import { createCloseSignal, openDialog, openFormDialog } from "../ui/dialog.js";
import { createElement, saveBlob, setChildren } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { describeError } from "../ui/notices.js";
import { renderVerdictBadge } from "./verdict.js";

const MAX_LISTED_COUNT = 20;

/** Renders `renderContent()` into `element` now and after each outbox change, until `signal` aborts. */
function bindToOutbox(element, renderContent, signal) {
  const updateElement = () => setChildren(element, renderContent());
  outboxEvents.addEventListener("change", updateElement, { signal });
  return updateElement();
}

function renderSummary({ site, bin, city, taken_at: takenAt }, badge) {
  const subtitle = [bin && getBinName(bin, city), formatTime(takenAt)].filter(Boolean).join(" · ");
  return createElement(
    ".spread",
    createElement("div", createElement("h3", site), createElement("small", subtitle)),
    badge,
  );
}

function confirmDiscard({ id }) {
  openFormDialog({
    title: getText("outbox.discard"),
    fields: createElement("p", getText("outbox.discard_warning")),
    submitLabel: getText("outbox.discard"),
    submitClass: "danger",
    onSubmit: () => discardEntry(id),
  });
}

function renderEntry(entry) {
  if (!isOwnEntry(entry)) {
    return createElement(
      "li.muted",
      getText("outbox.other_key", {
        name: entry.keyName ?? "–",
        time: formatTime(entry.fields.taken_at),
      }),
    );
  }
  const error = outbox.errors.get(entry.id);
  const badge = isRejected(entry)
    ? renderBadge("fail", getText("outbox.rejected"))
    : renderBadge("neutral", renderIcon("clock"), getText("outbox.pending"));
  const actions = createElement(
    ".row",
    renderButton(".compact", () => retryEntry(entry.id), getText("retry")),
    renderButton(
      ".compact",
      () => saveBlob(entry.image, `inspection-${entry.id.slice(0, 8)}`),
      getText("outbox.download"),
    ),
    renderButton(".compact.danger", () => confirmDiscard(entry), getText("outbox.discard")),
  );
  const hasServerError = error && error.code !== "offline";
  return createElement(
    "li.stack",
    renderSummary(entry.fields, badge),
    hasServerError && [
      createElement("p.error-text", { title: error.message }, describeError(error)),
      actions,
    ],
  );
}

function renderUploadedInspection(inspection) {
  const summary = renderSummary(
    { ...inspection, bin: inspection.audit?.bin },
    renderVerdictBadge(inspection.verdict),
  );
  return createElement(
    "li",
    hasInspectionScope("read")
      ? createElement("a.plain", { href: `#history/${inspection.id}` }, summary)
      : summary,
  );
}

function renderRows() {
  const inspections = outbox.inspections.filter(
    ({ created_by: keyName }) => keyName === getIdentity()?.name,
  );
  const count = outbox.entries.filter(isOwnEntry).length + inspections.length;
  const rows = [
    ...[...outbox.entries].reverse().map(renderEntry),
    ...inspections.slice(0, MAX_LISTED_COUNT).map(renderUploadedInspection),
  ];
  return (
    rows.length > 0 && [
      createElement("h2.section-title", getText("outbox.title", { count })),
      createElement("ul.card.saved-list", rows),
    ]
  );
}

export const renderSavedList = (signal) =>
  bindToOutbox(createElement("section.stack"), renderRows, signal);

function openOutboxDialog() {
  const dialog = openDialog(getText("outbox.details"));
  dialog.append(renderSavedList(createCloseSignal(dialog)));
  flushOutbox();
}

function renderBanner() {
  const { entries, errors } = outbox;
  const rejectedCount = entries.filter(isRejected).length;
  // An entry on its first attempt is omitted, so that a normal save does not shift the layout.
  if (!entries.some((entry) => errors.has(entry.id) || !isOwnEntry(entry))) return null;
  const message = rejectedCount
    ? getText("outbox.rejected_count", { count: rejectedCount })
    : getText("outbox.pending_count", { count: entries.length });
  return renderButton(
    rejectedCount ? ".banner.error" : ".banner",
    openOutboxDialog,
    renderIcon(rejectedCount ? "exclamation" : "clock"),
    message,
  );
}

export const mountOutboxStatus = (signal) =>
  bindToOutbox(document.querySelector("#outbox-status"), renderBanner, signal);
