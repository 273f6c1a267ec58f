// The models of /v1/models, as the model and tool pages present them.

import { getText } from "../core/i18n.js";
import { createElement } from "../ui/dom.js";

const SORTING_MODELS = ["waste-detector", "waste-item"]; // the inspection page runs these

export const hasTool = ({ name }) => !SORTING_MODELS.includes(name);

export const getModelTitle = (name) => getText(`model.${name}`, {}, name);

export const getModelDescription = ({ family }) => getText(`description.${family}`, {}, "");

export const sortByReadiness = (models) =>
  [...models].sort((a, b) => (b.status === "ready") - (a.status === "ready"));

export const renderUnavailableModels = (names) =>
  names.map((name) =>
    createElement("p.notice.error", getText("models.unavailable", { name: getModelTitle(name) })),
  );
