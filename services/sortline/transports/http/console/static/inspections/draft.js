import { LatestRequest } from "../core/latest-request.js";
import { computeArea } from "../images/frame.js";

const SAME_OBJECT_IOU = 0.7;

const isSameBox = (a, b) => String(a) === String(b);

function computeIou(a, b) {
  const intersection = computeArea([
    Math.max(a[0], b[0]),
    Math.max(a[1], b[1]),
    Math.min(a[2], b[2]),
    Math.min(a[3], b[3]),
  ]);
  return intersection / (computeArea(a) + computeArea(b) - intersection);
}

/**
 * The unsaved edits to a sort result or a stored inspection, and the audit that follows from them.
 *
 * There is at most one edit, `{box, entry}`, for each box. `entry` is from /v1/items, or has
 * `isNotWaste`, or is null for a removal.
 */
export class Draft {
  result = null;
  edits = [];
  #undoStack = [];

  constructor(onChange) {
    this.auditRequest = new LatestRequest(onChange);
  }

  get canUndo() {
    return this.#undoStack.length > 0;
  }

  /** The items with the edits applied. They do not depend on the network. */
  get items() {
    const createItem = ({ box, entry }) =>
      entry && !entry.isNotWaste ? [{ ...entry, box, reviewed: true }] : [];
    const existingItems = this.result.items.flatMap((item) => {
      const edit = this.edits.find(({ box }) => isSameBox(box, item.box));
      return edit ? createItem(edit) : [item];
    });
    const items = [
      ...existingItems,
      ...this.edits.filter(({ box }) => this.#findIndex(box) < 0).flatMap(createItem),
    ];
    // The server's categories are current even if the city changed after an edit.
    return items.map((item, index) => ({
      ...item,
      ...this.auditRequest.response?.items[index],
      reviewed: item.reviewed,
    }));
  }

  /** The audit of `items`. Undefined while it is being computed, or if that request failed. */
  get audit() {
    return this.edits.length && this.result.audit
      ? this.auditRequest.response?.audit
      : this.result.audit;
  }

  /** Replaces the result, and moves each edit to the new box of the same object. */
  setResult(result) {
    const moveEdit = (edit) => {
      const [closestItem] = [...result.items].sort(
        (a, b) => computeIou(b.box, edit.box) - computeIou(a.box, edit.box),
      );
      return closestItem && computeIou(closestItem.box, edit.box) >= SAME_OBJECT_IOU
        ? { ...edit, box: closestItem.box }
        : edit;
    };
    const moveEdits = (edits) => [
      ...new Map(edits.map(moveEdit).map((edit) => [String(edit.box), edit])).values(),
    ];
    this.result = result;
    this.#undoStack = this.#undoStack.map(moveEdits);
    this.#setEdits(moveEdits(this.edits));
  }

  editItem(box, entry) {
    const edit = { box, entry };
    const index = this.edits.findIndex((other) => isSameBox(other.box, box));
    this.#undoStack.push(this.edits);
    this.#setEdits(
      index < 0
        ? [...this.edits, edit]
        : this.edits.map((other, otherIndex) => (otherIndex === index ? edit : other)),
    );
  }

  undoEdit() {
    this.#setEdits(this.#undoStack.pop());
  }

  /** Returns the API's `ItemEdit` list. An item's ID is its stored `id`, or else its index. */
  serializeEdits(getId = (index) => this.result.items[index].id ?? index) {
    return this.edits.map(({ box, entry }) => {
      const index = this.#findIndex(box);
      return {
        ...(index >= 0 && { id: getId(index) }),
        box,
        ...(entry ? { item: entry.item } : { remove: true }),
      };
    });
  }

  #findIndex(box) {
    return this.result.items.findIndex((item) => isSameBox(item.box, box));
  }

  #setEdits(edits) {
    // Removing an item that an edit added leaves no edit.
    this.edits = edits.filter(({ box, entry }) => entry || this.#findIndex(box) >= 0);
    if (this.edits.length) {
      const json = {
        result: this.result,
        items: this.serializeEdits((index) => index),
        min_purity: this.result.min_purity,
      };
      this.auditRequest.send("v1/audit", { json });
    } else {
      this.auditRequest.clear();
      this.auditRequest.onChange();
    }
  }
}
