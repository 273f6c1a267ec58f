// Element construction. A string child always becomes a text node, never markup.

const ATTRIBUTE_ONLY_NAMES = new Set(["role", "list", "capture"]);

/**
 * Returns an element, as in `createElement("button.primary", { onclick }, "Send")`.
 *
 * The tag defaults to `div`, and the object of properties is optional. A property name that starts
 * with `--` sets a CSS variable, and any other with a hyphen sets an attribute.
 */
export function createElement(selector, ...children) {
  const [tag, ...classNames] = selector.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classNames);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(properties)) {
    if (value === undefined) continue;
    if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (name.includes("-") || ATTRIBUTE_ONLY_NAMES.has(name))
      element.setAttribute(name, value);
    else element[name] = value;
  }
  return setChildren(element, children);
}

/** Replaces the children of `element`. Arrays are flattened, and falsy values except 0 are omitted. */
export function setChildren(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Like `setChildren`, but keeps children that are equal to the new ones, and so their focus. */
export function updateChildren(element, ...children) {
  const updatedElement = setChildren(element.cloneNode(), children);
  if (!updatedElement.isEqualNode(element)) element.replaceChildren(...updatedElement.childNodes);
  return element;
}

export function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return setChildren(element, children);
}

/** Starts a download of `blob`. */
export function saveBlob(blob, fileName) {
  const href = URL.createObjectURL(blob);
  createElement("a", { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000); // Safari reads the URL asynchronously
}
