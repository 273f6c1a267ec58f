// Start-up, routing, and the delivery of dropped or pasted files to the current page.

import { requestJson, setAuthenticationHandler } from "./core/api.js";
import { city, setCities } from "./core/cities.js";
import { getText } from "./core/i18n.js";
import { startOutbox } from "./core/outbox.js";
import { parseRoute } from "./core/routes.js";
import { getIdentity, sessionEvents, setIdentity } from "./core/session.js";
import { mountOutboxStatus } from "./inspections/outbox-status.js";
import { getAvailablePages } from "./pages/registry.js";
import { setChildren } from "./ui/dom.js";
import { promptForKey } from "./ui/key-dialog.js";
import { renderNavigation } from "./ui/navigation.js";
import { renderError, renderSpinner } from "./ui/notices.js";

let currentPage = null;
let pageController = new AbortController();
let startupError = null;

const isReady = () => Boolean(getIdentity() && city);

function renderApp() {
  pageController.abort();
  for (const dialog of document.querySelectorAll("dialog.dismissible")) dialog.close();
  pageController = new AbortController();
  const [route, main] = [parseRoute(), document.querySelector("main")];
  const pages = isReady() ? getAvailablePages() : [];
  currentPage = pages.find(({ name }) => name === route.page) ?? pages[0];
  renderNavigation(pages, currentPage, renderApp);
  if (!currentPage) {
    setChildren(
      main,
      startupError ? renderError(startupError, loadConfiguration) : renderSpinner(),
    );
    return;
  }
  document.title = `${getText(`page.${currentPage.name}`)} · Sortline`;
  mountOutboxStatus(pageController.signal);
  setChildren(main, currentPage.renderPage({ ...route, signal: pageController.signal }));
}

/** Refreshes the cached identity and cities. The console starts from the cache, even offline. */
async function loadConfiguration() {
  startupError = null;
  if (!isReady()) renderApp();
  try {
    const [identity, cityList] = await Promise.all([
      requestJson("v1/me"),
      requestJson("v1/cities"),
    ]);
    const haveCitiesChanged = setCities(cityList);
    if (!setIdentity(identity) && haveCitiesChanged) renderApp();
  } catch (error) {
    startupError = error;
    if (!isReady()) renderApp();
  }
}

/** Browsers expose `serviceWorker` only in a secure context: HTTPS or localhost. */
async function registerServiceWorker() {
  const container = navigator.serviceWorker;
  if (!container) return;
  await container.register("console/service-worker.js", { scope: "./" });
  if (container.controller) return;
  const { active } = await container.ready;
  active.postMessage(performance.getEntriesByType("resource").map(({ name }) => name));
}

function deliverFile(event, [file]) {
  if (!file || !currentPage?.acceptFile || document.querySelector("dialog")) return;
  event.preventDefault();
  currentPage.acceptFile(file);
}

addEventListener("hashchange", () => {
  renderApp();
  scrollTo(0, 0);
});
addEventListener("paste", (event) => deliverFile(event, event.clipboardData.files));
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault(); // the default action navigates to the file
  deliverFile(event, event.dataTransfer.files);
});
sessionEvents.addEventListener("change", renderApp);

setAuthenticationHandler(promptForKey);
if (isReady()) renderApp();
loadConfiguration();
startOutbox();
registerServiceWorker().catch(console.warn);
