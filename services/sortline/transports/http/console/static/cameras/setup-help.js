import { getText } from "../core/i18n.js";
import { getIdentity } from "../core/session.js";
import { createElement } from "../ui/dom.js";
import { renderEmptyState } from "../ui/notices.js";

const EXAMPLE_FILE = `cameras:
  - id: station-9
    site: East/Station 9
    url: rtsp://camera-9/live
    rules:
      - type: overflow
      - type: dumping`;
const SAMPLE_COMMAND = "sortline sample cameras.yaml";
const SERVE_COMMAND = "sortline serve --cameras cameras.yaml";

const renderCode = (text) => createElement("pre", createElement("code", text));

/** The empty state for a key that can read no camera. */
export function renderSetupHelp() {
  const { sites } = getIdentity();
  if (sites) {
    const message = getText("cameras.none_at_sites", {
      sites: sites.join(getText("list_separator")),
    });
    return renderEmptyState("video", getText("cameras.none"), createElement("p", message));
  }
  return renderEmptyState(
    "video",
    getText("cameras.none"),
    createElement("p", getText("cameras.purpose")),
    createElement(
      ".card.stack.setup-help",
      createElement("p", getText("cameras.setup_file")),
      renderCode(EXAMPLE_FILE),
      createElement("p", getText("cameras.setup_sample")),
      renderCode(SAMPLE_COMMAND),
      createElement("p", getText("cameras.setup_command")),
      renderCode(SERVE_COMMAND),
    ),
  );
}
