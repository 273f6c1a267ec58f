// The deliveries of webhooks, by state. A failed one can be sent again.

import { requestJson } from "../core/api.js";
import { formatTime } from "../core/format.js";
import { getText } from "../core/i18n.js";
import { replaceRoute } from "../core/routes.js";
import { hasScope } from "../core/session.js";
import { createChildController } from "../core/signals.js";
import { renderButton, renderPageHeading, renderSegments } from "../ui/controls.js";
import { createElement, setChildren, updateChildren } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { createPagedList } from "../ui/live-list.js";
import { startLiveView } from "../ui/live-view.js";
import { renderEmptyState, renderError, showToast } from "../ui/notices.js";

const DELIVERIES_PATH = "v1/webhooks/deliveries";
const STATES = ["failed", "pending", "delivered"];

function renderDelivery(delivery, onRetry) {
  const { type, site, state, subject_id: subjectId, next_attempt_at: nextAttemptAt } = delivery;
  const title = getText(`message.${type}`, {}, type);
  const href = `#${type.startsWith("inspection.") ? "history" : "events"}/${subjectId}`;
  const attemptDetails = [
    getText("delivery.attempt_count", { count: delivery.attempt_count }),
    nextAttemptAt && getText("delivery.next_attempt", { time: formatTime(nextAttemptAt) }),
  ];
  return createElement(
    ".card.spread",
    createElement(
      ".delivery",
      createElement("h3", hasScope("read") ? createElement("a", { href }, title) : title),
      createElement("small", [site, formatTime(delivery.created_at)].filter(Boolean).join(" · ")),
      createElement("p", getText("delivery.receiver", { name: delivery.receiver })),
      createElement("small", attemptDetails.filter(Boolean).join(" · ")),
      state !== "delivered" && createElement("small.error-text", delivery.last_error),
    ),
    state === "failed" &&
      renderButton(".compact", onRetry, renderIcon("send"), getText("delivery.retry")),
  );
}

function renderDeliveryList(state, signal) {
  const [errorSlot, emptySlot] = [createElement("div"), createElement("div")];

  async function retryDeliveries(path) {
    setChildren(errorSlot);
    try {
      const { count } = await requestJson(`${path}/retry`, { method: "POST" });
      showToast(getText("delivery.retried", { count }));
    } catch (error) {
      setChildren(errorSlot, renderError(error)).scrollIntoView({ block: "nearest" });
    }
    refreshView();
  }

  const pagedList = createPagedList({
    path: DELIVERIES_PATH,
    field: "deliveries",
    query: { state },
    classNames: ".grid.delivery-list",
    createEntry: (listItem) => (delivery) =>
      updateChildren(
        listItem,
        renderDelivery(delivery, () => retryDeliveries(`${DELIVERIES_PATH}/${delivery.id}`)),
      ),
    refreshView: () => refreshView(),
  });
  const retryAllButton = renderButton(
    ".primary",
    () => retryDeliveries(DELIVERIES_PATH),
    renderIcon("send"),
    getText("delivery.retry_all"),
  );
  const showDeliveries = (page) => {
    const { count } = pagedList.showObjects(page);
    retryAllButton.hidden = state !== "failed" || !count;
    updateChildren(
      emptySlot,
      !count && renderEmptyState("send", getText(`deliveries.empty.${state}`)),
    );
  };
  const { status, refreshView } = startLiveView({
    load: pagedList.loadObjects,
    onResponse: showDeliveries,
    signal,
  });
  retryAllButton.hidden = true;
  const description = createElement("p.muted", getText("deliveries.description"));
  return [
    createElement(".spread.wrapping", description, retryAllButton),
    errorSlot,
    status,
    pagedList.elements,
    emptySlot,
  ];
}

export function renderPage({ query, signal }) {
  const results = createElement(".stack");
  const initialState = STATES.includes(query.state) ? query.state : STATES[0];
  let listController = null;

  function selectState(state) {
    replaceRoute("webhooks", { state });
    listController?.abort();
    listController = createChildController(signal);
    setChildren(results, renderDeliveryList(state, listController.signal));
  }

  selectState(initialState);
  const options = STATES.map((state) => [state, getText(`delivery_state.${state}`)]);
  return [
    renderPageHeading(
      getText("page.webhooks"),
      renderSegments("state", options, initialState, selectState),
    ),
    results,
  ];
}
