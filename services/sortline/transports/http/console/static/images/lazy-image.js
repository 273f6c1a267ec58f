import { requestBlob } from "../core/api.js";
import { createElement } from "../ui/dom.js";

const REQUEST_TIMEOUT_MS = 60_000;

const visibilityObserver = new IntersectionObserver(
  (observations) => {
    for (const { target, isIntersecting } of observations) target.setVisible(isIntersecting);
  },
  { rootMargin: "200px" },
);

/**
 * `<lazy-image>`: an image of the API, which is requested only while it is near the viewport.
 * It covers the placeholder once it has loaded, and remains until the next image has.
 */
class LazyImage extends HTMLElement {
  #source = null;
  #loadedKey = null;
  #controller = null;
  #isVisible = false;

  connectedCallback() {
    visibilityObserver.observe(this);
  }

  disconnectedCallback() {
    visibilityObserver.unobserve(this);
    this.setVisible(false);
  }

  /** `source` is `{path, maxSide, version}`. A new `version` reloads the same `path`. */
  setSource(source) {
    this.#source = source;
    if (source.path) return this.#loadImage();
    this.#loadedKey = null;
    this.querySelector("img")?.remove();
  }

  setVisible(isVisible) {
    this.#isVisible = isVisible;
    if (isVisible) return this.#loadImage();
    this.#controller?.abort();
    this.#controller = null;
  }

  async #loadImage() {
    const key = JSON.stringify(this.#source);
    if (!this.#isVisible || !this.#source?.path || this.#controller || key === this.#loadedKey)
      return;
    const { path, maxSide } = this.#source;
    const controller = (this.#controller = new AbortController());
    const timerId = setTimeout(() => controller.abort(), REQUEST_TIMEOUT_MS);
    const options = { query: { max_side: maxSide }, signal: controller.signal };
    // After a failure, the next `setSource` or `setVisible` repeats the request.
    const blob = await requestBlob(path, options).catch(() => null);
    clearTimeout(timerId);
    if (controller !== this.#controller) return;
    this.#controller = null;
    if (!blob) return;
    this.#loadedKey = key;
    const image = createElement("img", { src: URL.createObjectURL(blob), alt: "" });
    image.onerror = () => URL.revokeObjectURL(image.src);
    image.onload = () => {
      URL.revokeObjectURL(image.src);
      this.querySelector("img")?.remove();
      this.append(image);
    };
  }
}

customElements.define("lazy-image", LazyImage);

/** Returns a `LazyImage` that shows `placeholder` first. `classNames` is a selector suffix. */
export const renderLazyImage = (classNames, placeholder) =>
  createElement(`lazy-image${classNames}`, placeholder);
