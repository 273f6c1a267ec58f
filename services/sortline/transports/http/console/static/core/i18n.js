// The interface language, and string look-up.

import cameras from "../strings/cameras.js";
import common from "../strings/common.js";
import errors from "../strings/errors.js";
import inspections from "../strings/inspections.js";
import models from "../strings/models.js";
import reports from "../strings/reports.js";
import { deviceStorage } from "./storage.js";

/** Maps each key to [Chinese, English]. */
export const STRINGS = { ...cameras, ...common, ...errors, ...inspections, ...models, ...reports };

const isPreferred = (code) => navigator.languages.some((tag) => tag.startsWith(code));

export let language =
  deviceStorage.get("language") ?? (isPreferred("en") && !isPreferred("zh") ? "en" : "zh");

export const getLocale = () => (language === "zh" ? "zh-CN" : "en-GB");

export function toggleLanguage() {
  language = language === "zh" ? "en" : "zh";
  deviceStorage.set("language", language);
}

/** Returns the string `key` with each `{name}` replaced from `values`, or else `fallback`. */
export function getText(key, values = {}, fallback = key) {
  const template = STRINGS[key]?.[language === "zh" ? 0 : 1];
  return template?.replace(/\{(\w+)\}/g, (_, name) => values[name]) ?? fallback;
}

/** Returns the display name of a model's label, field or choice. `aliases` may have a Chinese one. */
export function getTerm(name, aliases = []) {
  const chineseAlias = language === "zh" && aliases.find((alias) => /\p{Script=Han}/u.test(alias));
  return getText(`term.${name}`, {}, chineseAlias || name.replaceAll("_", " "));
}

/** Returns the current language's value of an API `{en, zh}` object. */
export const localizeText = (text) => text[language];
