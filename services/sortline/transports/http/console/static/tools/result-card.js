import { getText } from "../core/i18n.js";
import { renderBadge } from "../ui/controls.js";
import { createElement } from "../ui/dom.js";

/** Wraps `children` with the model version that produced `response`. */
export function renderResultCard(response, ...children) {
  const simulationBadge =
    response.trained_on === "simulated" && renderBadge("simulated", getText("simulated"));
  const footer = createElement(
    ".row.tight",
    simulationBadge,
    createElement("small", `${getText("version")} ${response.version}`),
  );
  return createElement(".card.stack.result", children, footer);
}
