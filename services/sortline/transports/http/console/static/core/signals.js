/** Returns an `AbortController` that also aborts when `parentSignal` does. */
export function createChildController(parentSignal) {
  const controller = new AbortController();
  parentSignal.addEventListener("abort", () => controller.abort(), { signal: controller.signal });
  return controller;
}
