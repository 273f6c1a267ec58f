// The headline of an image model's result.

import { getTerm, getText } from "../core/i18n.js";
import { renderButton } from "../ui/controls.js";
import { createElement } from "../ui/dom.js";
import { renderNotice, renderSpinner } from "../ui/notices.js";

const STATION_ALARM_LABELS = ["overflowing-bin", "heap", "bag"];

const renderHeadline = (key, isAlarm = false) =>
  createElement(isAlarm ? "h2.error-text" : "h2", getText(key));

/** `litter` is from the classifier. `detectorRequest` is the `LatestRequest` for the litter's boxes. */
export function renderLitterVerdict(litter, detectorRequest) {
  const { response, error, isPending, retry } = detectorRequest;
  const boxCount = response?.detections.length ?? 0;
  // A server without the detector returns `unknown_model`, and the classifier's verdict is final.
  const hasFailed = error && error.code !== "unknown_model";
  let headline = !isPending && renderHeadline("litter.none");
  if (litter === null) headline = renderHeadline("litter.unknown");
  else if (litter || boxCount)
    headline = renderHeadline(litter ? "litter.found" : "litter.possible", true);
  return [
    headline,
    isPending && renderSpinner(),
    boxCount > 0 && createElement("p", getText("litter.box_count", { count: boxCount })),
    litter && response && !boxCount && createElement("p.muted", getText("litter.no_boxes")),
    hasFailed &&
      renderNotice(
        createElement("p", getText("litter.detector_failed")),
        renderButton("", retry, getText("retry")),
      ),
  ];
}

/** An image with warnings can raise an alarm, but is never reported as clear. */
export function renderStationVerdict({ detections, warnings }) {
  const hasLabel = (name) => detections.some(({ label }) => label === name);
  const alarmLabels = STATION_ALARM_LABELS.filter(hasLabel);
  if (alarmLabels.length)
    return alarmLabels.map((label) => renderHeadline(`station.${label}`, true));
  if (warnings.length) return renderHeadline("station.unknown");
  return renderHeadline(hasLabel("bin") ? "station.clear" : "station.empty");
}

export function renderLabelVerdict({ label, warnings }, family) {
  if (!label) return !warnings?.length && renderNotice(getText("tools.unfamiliar"));
  const values = { label: getTerm(label) };
  return createElement("h2", getText(`headline.${family}`, values, getText("headline", values)));
}
