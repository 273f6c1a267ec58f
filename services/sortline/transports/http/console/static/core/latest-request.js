import { requestJson } from "./api.js";

/** The state of the most recent request in a series. Each request cancels the previous one. */
export class LatestRequest {
  response = null;
  error = null;
  retry = null;
  #controller = null;

  /** `onChange` runs when a request starts and when it ends. */
  constructor(onChange = () => {}) {
    this.onChange = onChange;
  }

  get isPending() {
    return this.#controller !== null;
  }

  /** Cancels the pending request, and discards the response or error. */
  clear() {
    this.#controller?.abort();
    this.#controller = this.response = this.error = null;
  }

  /** Takes the arguments of `requestJson`. A failure sets `error`, and does not throw. */
  async send(path, options) {
    this.clear();
    const { signal } = (this.#controller = new AbortController());
    this.retry = () => this.send(path, options);
    this.onChange();
    const outcome = await requestJson(path, { ...options, signal }).then(
      (response) => ({ response }),
      (error) => ({ error }),
    );
    if (signal.aborted) return;
    this.#controller = null;
    Object.assign(this, outcome);
    this.onChange();
  }
}
