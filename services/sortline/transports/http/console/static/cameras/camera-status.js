// The presentation of a camera's state.

import { getText } from "../core/i18n.js";
import { renderBadge } from "../ui/controls.js";

const STATE_TONES = { online: "pass", offline: "fail", degraded: "review", unwatched: "review" };

export const hasCameraError = ({ state }) => !["online", "starting"].includes(state);

export const renderStateBadge = ({ state }) =>
  renderBadge(STATE_TONES[state] ?? "neutral", getText(`camera_state.${state}`, {}, state));

/** `reason` is that of a camera or of a `camera_offline` event, and may be null. */
export const describeReason = (reason) => reason && getText(`camera_reason.${reason}`, {}, reason);

/** A camera that no watcher reports on has no `reason`. */
export const describeCameraError = ({ state, reason }) =>
  describeReason(state === "unwatched" ? state : reason);

export const getRuleName = (type) => getText(`event_type.${type}`, {}, type);

/** Returns the argument of `updateFrame` for the last frame of `camera`. */
export const getLastFrame = ({ frame_url: url, frame_at: version, image: size }) => ({
  url,
  version,
  size,
});
