// JSON values in Web Storage.

export const ROOT_URL = new URL("../..", import.meta.url);

/** Includes the path, because two installations can share an origin. */
export const getStorageKey = (name) => `sortline ${ROOT_URL.pathname} ${name}`;

/** Falls back to memory if the browser blocks the storage area `areaName`, or it is full. */
class JsonStorage {
  #areaName;
  #fallbackValues = new Map();

  constructor(areaName) {
    this.#areaName = areaName;
  }

  get(name) {
    if (this.#fallbackValues.has(name)) return this.#fallbackValues.get(name);
    try {
      return JSON.parse(window[this.#areaName].getItem(getStorageKey(name)));
    } catch {
      return null;
    }
  }

  /** Stores `value`, or deletes the entry if it is null. Returns whether the value changed. */
  set(name, value) {
    const hasChanged = JSON.stringify(this.get(name)) !== JSON.stringify(value);
    try {
      if (value === null) window[this.#areaName].removeItem(getStorageKey(name));
      else window[this.#areaName].setItem(getStorageKey(name), JSON.stringify(value));
      this.#fallbackValues.delete(name);
    } catch {
      this.#fallbackValues.set(name, value);
    }
    return hasChanged;
  }
}

export const deviceStorage = new JsonStorage("localStorage");
export const tabStorage = new JsonStorage("sessionStorage");

/** Moves `value` to the front of the stored list `name`, which keeps at most `maxLength` values. */
export function addRecentValue(name, value, maxLength) {
  const otherValues = (deviceStorage.get(name) ?? []).filter(
    (storedValue) => storedValue !== value,
  );
  deviceStorage.set(name, [value, ...otherValues].slice(0, maxLength));
}
