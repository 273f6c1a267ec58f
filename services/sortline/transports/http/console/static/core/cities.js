// The server's cities, the selected one, and the names and colors of bins.

import { getText, localizeText } from "./i18n.js";
import { deviceStorage } from "./storage.js";

// Shades of the usual bin colors that have enough contrast with white text.
const SHADES = {
  blue: "#1565c0",
  green: "#22803c",
  red: "#d02c2c",
  grey: "#616a70",
  black: "#30363b",
};
export const UNCERTAIN_COLOR = "#b86200";

export let cities = [];
export let city = null;

export const findCity = (name) => cities.find((candidate) => candidate.name === name);

/** Caches the response of /v1/cities, and returns whether it changed. */
export function setCities(cityList) {
  cities = cityList.cities;
  city = findCity(deviceStorage.get("city")) ?? findCity(cityList.default);
  return deviceStorage.set("cities", cityList);
}

export function selectCity(name) {
  city = findCity(name);
  deviceStorage.set("city", name);
}

const getBin = (category, cityName) => (findCity(cityName) ?? city).bins[category];

/** `category` is null for an uncertain item. `cityName` defaults to the selected city. */
export function getBinColor(category, cityName) {
  const color = getBin(category, cityName)?.colour ?? UNCERTAIN_COLOR;
  return SHADES[color] ?? color;
}

export const getBinName = (category, cityName) =>
  category ? localizeText(getBin(category, cityName).name) : getText("item.uncertain");

if (deviceStorage.get("cities")) setCities(deviceStorage.get("cities"));
