import { requestBlob } from "../core/api.js";
import { createElement } from "../ui/dom.js";

const HEADER_BYTES = 256 * 1024;
const CROP_MARGIN = 1.15;

/**
 * Returns whether the browser and the server apply the same orientation to `file`. That is certain
 * only for a JPEG's EXIF tag: Chromium ignores a WebP's, and browsers ignore XMP.
 */
async function hasPortableOrientation(file) {
  const header = new TextDecoder("latin1").decode(await file.slice(0, HEADER_BYTES).arrayBuffer());
  return header.startsWith("\xff\xd8") && !header.includes("tiff:Orientation");
}

/** An image file, decoded for display in the orientation that the server's boxes refer to. */
export class DisplayImage {
  /** The decoded `<img>`. Null until it has loaded, or if it cannot be decoded. */
  element = null;
  /** False if `element` may be oriented differently from the server's image. */
  isUpright = false;
  isLoading = true;

  constructor(file) {
    this.file = file;
  }

  /** Decodes a user's file. For formats other than JPEG, the server supplies an upright preview. */
  async load() {
    if (await hasPortableOrientation(this.file).catch(() => false))
      await this.decode(this.file, true);
    if (this.isUpright) return;
    const preview = await requestBlob("console/preview", { body: this.file }).catch(() => null);
    await this.decode(preview ?? this.file, preview !== null);
  }

  async decode(blob, isUpright) {
    this.release();
    const element = createElement("img", {
      src: URL.createObjectURL(blob),
      alt: "",
      draggable: false,
    });
    // `decode()` rejects valid images that exceed a phone's decoding budget, so this uses `load`.
    const isDecoded = await new Promise((resolve) => {
      element.onload = () => resolve(true);
      element.onerror = () => resolve(false);
    });
    if (!isDecoded) URL.revokeObjectURL(element.src);
    Object.assign(this, {
      element: isDecoded ? element : null,
      isUpright: isDecoded && isUpright,
      isLoading: false,
    });
  }

  release() {
    if (this.element) URL.revokeObjectURL(this.element.src);
  }

  /** Returns a square canvas around `box`, whose coordinates refer to an image of `size`. */
  renderCrop([left, top, right, bottom], size, canvasSide = 128) {
    const canvas = createElement("canvas.thumbnail", { width: canvasSide, height: canvasSide });
    if (!this.isUpright) return canvas;
    const side = CROP_MARGIN * Math.max(right - left, bottom - top);
    const source = [(left + right - side) / 2, (top + bottom - side) / 2, side, side];
    const scale = this.element.naturalWidth / size.width;
    canvas
      .getContext("2d")
      .drawImage(
        this.element,
        ...source.map((value) => value * scale),
        0,
        0,
        canvasSide,
        canvasSide,
      );
    return canvas;
  }
}
