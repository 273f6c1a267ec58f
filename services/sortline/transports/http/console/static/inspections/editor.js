import { getText } from "../core/i18n.js";
import { openViewer, renderImagePanel } from "../images/viewer.js";
import { renderButton } from "../ui/controls.js";
import { createElement } from "../ui/dom.js";
import { renderIcon } from "../ui/icons.js";
import { openItemPicker } from "./item-picker.js";
import { createItemAnnotation, renderItemList } from "./items.js";

/** Returns `{imageSection, itemList}` for `draft`, with editing controls if `isEditable`. */
export function renderEditor(draft, image, isEditable) {
  const { items, result } = draft;
  const annotations = items.map((item, index) => createItemAnnotation(item, index, result.city));
  const editItem = (item) =>
    openItemPicker({ image, result, item, onSelect: (entry) => draft.editItem(item.box, entry) });
  const addItem = () => openViewer(image, result.image, annotations, (box) => editItem({ box }));
  const toolbar = createElement(
    ".row.toolbar",
    image.isUpright && renderButton("", addItem, renderIcon("frame"), getText("item.add")),
    draft.canUndo && renderButton("", () => draft.undoEdit(), renderIcon("undo"), getText("undo")),
  );
  return {
    imageSection: [renderImagePanel(image, result.image, annotations), isEditable && toolbar],
    itemList: renderItemList(draft, image, isEditable && editItem),
  };
}
