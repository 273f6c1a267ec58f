// Views that follow the server without disturbing the scroll position, the focus or a dialog.

import { formatTime } from "../core/format.js";
import { getText } from "../core/i18n.js";
import { startPolling } from "../core/poller.js";
import { renderButton } from "./controls.js";
import { createElement, setChildren, updateChildren } from "./dom.js";
import { describeError, renderError, renderSpinner } from "./notices.js";

const POLL_INTERVAL_MS = 3000;

/** Runs `updateDom`, then scrolls so that the first visible list entry keeps its position. */
function preserveScroll(updateDom) {
  const visibleEntries = [...document.querySelectorAll("main [data-key]")]
    .map((element) => [element, element.getBoundingClientRect()])
    .filter(([, { top, bottom }]) => scrollY > 0 && bottom > 0 && top < innerHeight);
  updateDom();
  const [element, bounds] = visibleEntries.find(([element]) => element.isConnected) ?? [];
  const offset = element ? element.getBoundingClientRect().top - bounds.top : 0;
  if (offset) scrollBy(0, offset); // a call with 0 would stop a touch screen's inertial scroll
}

/**
 * Polls `load(signal)` and passes each response to `onResponse`, until `signal` aborts.
 *
 * Returns `{status, refreshView}`. The `status` element shows a spinner or an error before the first
 * response. After it, a failed poll leaves the view in place, and `status` reports it as stale.
 */
export function startLiveView({ load, onResponse, signal }) {
  const status = createElement(".live-status", renderSpinner());
  let responseTime = null;
  const renderStaleNotice = (error) =>
    createElement(
      ".notice.error.spread",
      { role: "alert" },
      createElement(
        "span",
        `${describeError(error)} ${getText("live.stale", { time: formatTime(responseTime) })}`,
      ),
      renderButton(".compact", refreshView, getText("retry")),
    );
  const refreshView = startPolling({
    load,
    onResponse: (response) =>
      preserveScroll(() => {
        responseTime = Date.now();
        setChildren(status);
        onResponse(response);
      }),
    onError: (error) =>
      preserveScroll(() =>
        updateChildren(
          status,
          responseTime ? renderStaleNotice(error) : renderError(error, refreshView),
        ),
      ),
    intervalMs: POLL_INTERVAL_MS,
    signal,
  });
  return { status, refreshView };
}
