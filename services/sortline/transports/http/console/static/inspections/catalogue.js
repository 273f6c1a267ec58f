// The entries that a correction can name, and those that are likeliest for a crop.

import { requestJson } from "../core/api.js";
import { addRecentValue, deviceStorage } from "../core/storage.js";

const CLASSIFIER_CROP_SIDE = 224;
const MAX_PREDICTION_COUNT = 5;
const MAX_RECENT_COUNT = 4;
const COMMON_ITEM_KEYS = [
  "plastic-bag",
  "leftovers",
  "drink-bottle",
  "soiled-paper",
  "disposable-food-box",
  "dry-battery",
  "rechargeable-battery",
  "expired-medicine",
];

const catalogues = new Map();

async function fetchCatalogue(cityName) {
  const [{ items }, feedbackStatus] = await Promise.all([
    requestJson("v1/items", { query: { city: cityName } }),
    requestJson("v1/feedback"),
  ]);
  const notWasteEntries = Object.entries(feedbackStatus.not_waste).map(([item, name]) => ({
    item,
    name,
    aliases: [],
    isNotWaste: true,
  }));
  return { entries: [...items, ...notWasteEntries], acceptsFeedback: feedbackStatus.accepting };
}

/** Resolves to `{entries, acceptsFeedback}`. It is cached, so that corrections also work offline. */
export async function loadCatalogue(cityName) {
  if (!catalogues.has(cityName)) catalogues.set(cityName, await fetchCatalogue(cityName));
  return catalogues.get(cityName);
}

/** Resolves to the classifier's top item keys for `box`, or to an empty list on any failure. */
export async function predictItemKeys(image, box, size) {
  if (!image.isUpright) return [];
  try {
    const body = await new Promise((resolve) =>
      image.renderCrop(box, size, CLASSIFIER_CROP_SIDE).toBlob(resolve, "image/jpeg", 0.9),
    );
    const { scores } = await requestJson("v1/models/waste-item/predict", {
      body,
      signal: AbortSignal.timeout(8000),
    });
    return Object.keys(scores).slice(0, MAX_PREDICTION_COUNT);
  } catch {
    return [];
  }
}

/** Returns the keys that were last selected on this device, then the most common ones. */
export const getFrequentItemKeys = () => [
  ...new Set([...(deviceStorage.get("recent-items") ?? []), ...COMMON_ITEM_KEYS]),
];

export const addRecentItemKey = (key) => addRecentValue("recent-items", key, MAX_RECENT_COUNT);
