// The pages, in navigation order. To add one, list it here and define the string `page.<name>`.
//
// A page module exports `renderPage({argument, query, signal})`, where `signal` aborts when the
// page is left. It may also export `acceptFile(file)`, which receives dropped and pasted files.

import { hasInspectionScope, hasScope } from "../core/session.js";
import * as cameras from "./cameras.js";
import * as dashboard from "./dashboard.js";
import * as events from "./events.js";
import * as history from "./history.js";
import * as inspect from "./inspect.js";
import * as lookup from "./lookup.js";
import * as models from "./models.js";
import * as review from "./review.js";
import * as tools from "./tools.js";
import * as webhooks from "./webhooks.js";

const PAGES = [
  { name: "inspect", icon: "camera", isAvailable: () => hasScope("infer"), ...inspect },
  { name: "history", icon: "list", isAvailable: () => hasInspectionScope("read"), ...history },
  {
    name: "review",
    icon: "flag",
    isAvailable: () => hasInspectionScope("read") && hasScope("review"),
    ...review,
  },
  { name: "dashboard", icon: "chart", isAvailable: () => hasInspectionScope("read"), ...dashboard },
  { name: "events", icon: "bell", isAvailable: () => hasInspectionScope("read"), ...events },
  { name: "cameras", icon: "video", isAvailable: () => hasInspectionScope("read"), ...cameras },
  { name: "items", icon: "search", isAvailable: () => true, ...lookup },
  { name: "tools", icon: "gauge", isAvailable: () => hasScope("infer"), ...tools },
  { name: "models", icon: "layers", isAvailable: () => true, ...models },
  { name: "webhooks", icon: "send", isAvailable: () => hasInspectionScope("admin"), ...webhooks },
];

export const getAvailablePages = () => PAGES.filter((page) => page.isAvailable());
