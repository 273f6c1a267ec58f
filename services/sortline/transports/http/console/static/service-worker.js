// Serves the console's own files from a cache when the network fails. API requests bypass it.

const ROOT_URL = self.registration.scope;
const CACHE_NAME = `sortline ${ROOT_URL}`;
const NETWORK_TIMEOUT_MS = 3000;

const isStaticFile = (url) =>
  url.split(/[?#]/)[0] === ROOT_URL || url.startsWith(`${ROOT_URL}console/`);

/** Prefers the network, so that a server upgrade takes effect on the next page load. */
async function fetchWithCacheFallback(request) {
  const cache = await caches.open(CACHE_NAME);
  const cachedResponse = await cache.match(request, { ignoreSearch: true, ignoreVary: true });
  const networkResponse = fetch(request).then(async (response) => {
    if (response.ok) await cache.put(request, response.clone()).catch(console.warn);
    return response.status >= 500 && cachedResponse ? cachedResponse : response;
  });
  if (!cachedResponse) return networkResponse;
  const timeout = new Promise((resolve) => setTimeout(resolve, NETWORK_TIMEOUT_MS, cachedResponse));
  return Promise.race([networkResponse.catch(() => cachedResponse), timeout]);
}

addEventListener("install", () => self.skipWaiting());
addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));
addEventListener("fetch", (event) => {
  const { request } = event;
  if (request.method === "GET" && isStaticFile(request.url))
    event.respondWith(fetchWithCacheFallback(request));
});
// `data` lists the URLs that a page loaded before this worker controlled it.
addEventListener("message", (event) => {
  const urls = [...new Set([ROOT_URL, ...event.data.filter(isStaticFile)])];
  event.waitUntil(
    caches.open(CACHE_NAME).then((cache) => Promise.allSettled(urls.map((url) => cache.add(url)))),
  );
});
