const REQUEST_TIMEOUT_MS = 20_000;

/**
 * Repeats `load(signal)` every `intervalMs` while the tab is visible, until `signal` aborts.
 *
 * `onResponse` receives each result, and `onError` each `ApiError`. Returns a function that polls
 * immediately. It cancels the pending poll, whose response may predate a write.
 */
export function startPolling({ load, onResponse, onError, intervalMs, signal }) {
  let [controller, timerId] = [null, null];

  function cancelPoll() {
    clearTimeout(timerId);
    controller?.abort();
    controller = null;
  }

  async function runPoll() {
    cancelPoll();
    if (signal.aborted) return;
    const pollController = (controller = new AbortController());
    timerId = setTimeout(() => pollController.abort(), REQUEST_TIMEOUT_MS);
    const { response, error } = await load(pollController.signal).then(
      (response) => ({ response }),
      (error) => ({ error }),
    );
    if (controller !== pollController) return;
    cancelPoll();
    // After a 401, each poll would reopen the key dialog.
    if (error?.status !== 401) timerId = setTimeout(pollIfVisible, intervalMs);
    if (error) onError(error);
    else onResponse(response);
  }

  const pollIfVisible = () => document.hidden || runPoll();

  document.addEventListener("visibilitychange", pollIfVisible, { signal });
  signal.addEventListener("abort", cancelPoll);
  runPoll();
  return runPoll;
}
