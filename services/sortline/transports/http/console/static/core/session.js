// The API key, and its identity: the response of /v1/me.

import { deviceStorage, getStorageKey, tabStorage } from "./storage.js";

/** Dispatches `change` when the key or its identity changes. */
export const sessionEvents = new EventTarget();

// One tab cannot clear another's sessionStorage. Instead it increments the shared generation,
// which invalidates every session that was stored under an earlier one.
const getGeneration = () => deviceStorage.get("generation") ?? 0;

function getSession() {
  const sessions = [tabStorage.get("session"), deviceStorage.get("session")];
  return sessions.find((session) => session?.generation === getGeneration());
}

function invalidateSessions() {
  for (const storage of [tabStorage, deviceStorage]) storage.set("session", null);
  for (const name of ["site", "recent-sites"]) deviceStorage.set(name, null);
  deviceStorage.set("generation", getGeneration() + 1);
}

function storeSession(session) {
  const storage = session.isPersistent ? deviceStorage : tabStorage;
  const hasChanged = storage.set("session", { ...session, generation: getGeneration() });
  if (hasChanged) sessionEvents.dispatchEvent(new Event("change"));
  return hasChanged;
}

export const getKey = () => getSession()?.key ?? null;

export const getIdentity = () => getSession()?.identity ?? null;

export const hasScope = (scope) => Boolean(getIdentity()?.scopes.includes(scope));

/** Returns whether the server stores inspections and the key has `scope`. */
export const hasInspectionScope = (scope) => hasScope(scope) && getIdentity().stores_inspections;

/** Stores the current key's `identity`, and returns whether it changed. */
export const setIdentity = (identity) =>
  storeSession({ key: null, isPersistent: true, ...getSession(), identity });

/** Stores a verified `key`, and invalidates the previous one in every tab. */
export function setKey(key, identity, isPersistent) {
  if (getSession()) invalidateSessions();
  storeSession({ key, isPersistent, identity });
}

/** Invalidates the key in every tab. The reload discards the data that was fetched with it. */
export function clearKey() {
  invalidateSessions();
  location.reload();
}

addEventListener("storage", ({ key }) => {
  if (key !== getStorageKey("generation")) return;
  tabStorage.set("session", null);
  location.reload();
});
// Deletes a key that was stored outside a session, where `clearKey` would not reach it.
for (const storage of [tabStorage, deviceStorage]) storage.set("key", null);
