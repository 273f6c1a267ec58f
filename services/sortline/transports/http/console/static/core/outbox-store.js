// The IndexedDB table of inspections that the server has not acknowledged.

import { getStorageKey } from "./storage.js";

const TABLE_NAME = "outbox";

function openDatabase() {
  return new Promise((resolve, reject) => {
    const request = indexedDB.open(getStorageKey(TABLE_NAME), 1);
    request.onupgradeneeded = () => request.result.createObjectStore(TABLE_NAME, { keyPath: "id" });
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
}

/** Resolves to the result of `createRequest(table)` once the transaction has committed. */
async function runTransaction(mode, createRequest) {
  // Mobile browsers close the idle connections of a background tab, so none is reused.
  const database = await openDatabase();
  return new Promise((resolve, reject) => {
    const transaction = database.transaction(TABLE_NAME, mode, { durability: "strict" });
    const request = createRequest(transaction.objectStore(TABLE_NAME));
    transaction.oncomplete = () => resolve(request.result);
    transaction.onabort = () => reject(transaction.error);
  }).finally(() => database.close());
}

export const readEntries = () => runTransaction("readonly", (table) => table.getAll());

export const writeEntry = (entry) => runTransaction("readwrite", (table) => table.add(entry));

export const deleteEntry = (id) => runTransaction("readwrite", (table) => table.delete(id));
