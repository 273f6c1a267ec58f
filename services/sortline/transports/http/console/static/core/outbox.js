// Delivers each saved inspection exactly once. An entry is stored before its first upload, and is
// deleted only after the server acknowledges it. Its ID is the Idempotency-Key of every attempt.

import { requestJson } from "./api.js";
import { deleteEntry, readEntries, writeEntry } from "./outbox-store.js";
import { getIdentity, getKey, sessionEvents } from "./session.js";

const RETRY_INTERVAL_MS = 15_000;
const UPLOAD_TIMEOUT_MS = 300_000;

/** Dispatches `change` when `outbox` changes. */
export const outboxEvents = new EventTarget();

export const outbox = {
  /** The stored entries, oldest first. */
  entries: [],
  /** The latest `ApiError` of each entry, by ID. */
  errors: new Map(),
  /** The inspections that this tab has uploaded, newest first. */
  inspections: [],
};

let activeFlush = null;
let isFlushRequested = false;

const notifyListeners = () => outboxEvents.dispatchEvent(new Event("change"));

/** An entry is sent only under the key name that saved it, so that `created_by` is correct. */
export const isOwnEntry = (entry) => entry.keyName === getIdentity()?.name;

/** Returns whether the server rejected `entry` with an error that a retry will not resolve. */
export const isRejected = (entry) => outbox.errors.get(entry.id)?.isTransient === false;

/** `crypto.randomUUID` requires a secure context, and `getRandomValues` does not. */
function generateId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** Returns an entry for the image `file` and the form `fields` of POST /v1/inspections. */
export async function createEntry(file, fields, id = generateId()) {
  // The copy remains readable after the camera app deletes its temporary file.
  const image = new Blob([await file.arrayBuffer()], { type: file.type });
  return { id, keyName: getIdentity().name, fields, image };
}

async function uploadEntry({ id, fields, image }) {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value) body.append(name, value);
  body.append("image", image, "image");
  const inspection = await requestJson("v1/inspections", {
    body,
    headers: { "Idempotency-Key": id },
    key: getKey(),
    signal: AbortSignal.timeout(UPLOAD_TIMEOUT_MS),
  });
  outbox.inspections = [
    inspection,
    ...outbox.inspections.filter((other) => other.id !== inspection.id),
  ];
}

async function refreshEntries() {
  const entries = await readEntries();
  outbox.entries = entries.sort((a, b) => a.fields.taken_at.localeCompare(b.fields.taken_at));
  notifyListeners();
}

async function uploadPendingEntries() {
  await refreshEntries();
  for (const { id } of outbox.entries) {
    const entry = outbox.entries.find((candidate) => candidate.id === id);
    if (!entry || !isOwnEntry(entry) || isRejected(entry)) continue;
    try {
      await uploadEntry(entry);
      await discardEntry(id);
    } catch (error) {
      outbox.errors.set(id, error);
      notifyListeners();
      if (error.code === "offline") return;
    }
  }
}

/** Uploads the pending entries. A call during a flush schedules one more. */
export function flushOutbox() {
  isFlushRequested = activeFlush !== null;
  activeFlush ??= uploadPendingEntries()
    .catch(console.warn)
    .finally(() => {
      activeFlush = null;
      if (isFlushRequested) flushOutbox();
    });
}

/** Resolves once `entry` is durable: in IndexedDB or, if that fails, on the server. */
export async function saveEntry(entry) {
  try {
    await writeEntry(entry);
  } catch {
    await uploadEntry(entry);
    notifyListeners();
    return;
  }
  outbox.entries = [...outbox.entries.filter(({ id }) => id !== entry.id), entry];
  notifyListeners();
  navigator.storage?.persist?.();
  flushOutbox();
}

export function retryEntry(id) {
  outbox.errors.delete(id);
  flushOutbox();
}

export async function discardEntry(id) {
  await deleteEntry(id);
  outbox.errors.delete(id);
  await refreshEntries();
}

/** Flushes now, periodically, and whenever the connection, visibility or key changes. */
export function startOutbox() {
  addEventListener("online", flushOutbox);
  document.addEventListener("visibilitychange", flushOutbox);
  sessionEvents.addEventListener("change", flushOutbox);
  setInterval(flushOutbox, RETRY_INTERVAL_MS);
  flushOutbox();
}
