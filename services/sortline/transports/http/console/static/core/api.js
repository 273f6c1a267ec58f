// HTTP requests to the server.

import { getKey } from "./session.js";
import { ROOT_URL } from "./storage.js";

/** A failed request. `code` is the server's, or `offline`. `status` is 0 without a response. */
export class ApiError extends Error {
  constructor(code, message, status = 0) {
    super(message);
    this.code = code;
    this.status = status;
  }

  /** Whether the same request can succeed later. A response without a code is from a proxy. */
  get isTransient() {
    return (
      !this.code || this.status === 0 || this.status >= 500 || [401, 408, 429].includes(this.status)
    );
  }
}

let authenticationHandler = async () => false;

/** Sets the function that runs on a 401. It resolves to whether the request should be retried. */
export function setAuthenticationHandler(handler) {
  authenticationHandler = handler;
}

function throwOfflineError(cause) {
  throw new ApiError("offline", cause.message);
}

/**
 * Returns the successful `Response` for `path`, or throws `ApiError`.
 *
 * Empty values of `query` are omitted. `json` is a body to serialize. An explicit `key` replaces
 * the stored one, and a 401 then does not run the authentication handler.
 */
export async function sendRequest(path, options = {}) {
  const { query = {}, json, signal, key = getKey() } = options;
  const url = new URL(path, ROOT_URL);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  const body = json ? JSON.stringify(json) : options.body;
  const headers = {
    ...options.headers,
    ...(json && { "Content-Type": "application/json" }),
    ...(key && { "X-API-Key": key }), // a proxy may use Authorization for its own login
  };
  const method = options.method ?? (body ? "POST" : "GET");
  const response = await fetch(url, { method, body, headers, signal, cache: "no-store" }).catch(
    throwOfflineError,
  );
  if (response.ok) return response;
  if (response.status === 401 && !("key" in options)) {
    if (key !== getKey() || (await authenticationHandler())) return sendRequest(path, options);
  }
  const errorBody = await response.json().catch(() => null);
  throw new ApiError(
    errorBody?.code,
    errorBody?.error ?? `HTTP ${response.status}`,
    response.status,
  );
}

/** Like `sendRequest`, but returns the parsed body. A captive portal's page counts as `offline`. */
export async function requestJson(path, options) {
  const response = await sendRequest(path, options);
  return response.json().catch(throwOfflineError);
}

/** Like `sendRequest`, but returns the body as a `Blob`. A plain URL cannot carry the API key. */
export async function requestBlob(path, options) {
  const response = await sendRequest(path, options);
  return response.blob().catch(throwOfflineError);
}
