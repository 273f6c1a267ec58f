// Routes in the URL fragment: #page/argument?query.

/** Returns the current `page`, `argument` and `query`. */
export function parseRoute() {
  const [, page, argument, search] = location.hash.match(/^#?([^/?]*)\/?([^?]*)\??(.*)$/);
  // `argument` becomes a path segment of API requests.
  const isValidArgument = /^\w[\w.-]*$/.test(argument);
  return {
    page,
    argument: isValidArgument ? argument : "",
    query: Object.fromEntries(new URLSearchParams(search)),
  };
}

/** Returns the fragment for `path`. Empty values of `query` are omitted. */
export function buildRoute(path, query = {}) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return search ? `#${path}?${search}` : `#${path}`;
}

/** Updates the fragment without rendering the page again or adding a history entry. */
export const replaceRoute = (path, query) =>
  history.replaceState(null, "", buildRoute(path, query));
