// The subset of Markdown that model cards use.

import { renderTable } from "./controls.js";
import { createElement } from "./dom.js";

function renderInline(text) {
  return text.split(/(\\.|`[^`]+`|\*\*[^*]+\*\*)/).map((part, index) => {
    if (index % 2 === 0) return part;
    if (part[0] === "\\") return part[1];
    return part[0] === "`"
      ? createElement("code", part.slice(1, -1))
      : createElement("strong", part.slice(2, -2));
  });
}

function renderBlock(block) {
  const [lines, heading] = [block.split("\n"), block.match(/^(#+) (.*)/)];
  if (heading)
    return (
      heading[1].length > 1 &&
      createElement(`h${Math.min(heading[1].length + 1, 6)}`, renderInline(heading[2]))
    );
  if (block.startsWith("![")) return null; // the API does not serve a card's plots
  if (block.startsWith("- "))
    return createElement(
      "ul",
      lines.map((line) => createElement("li", renderInline(line.slice(2)))),
    );
  if (!block.startsWith("| ")) return createElement("p", renderInline(block));
  const [headings, , ...rows] = lines.map((line) =>
    line.slice(2, -2).split(" | ").map(renderInline),
  );
  return renderTable(headings, rows);
}

export const renderMarkdown = (text) => text.trim().split(/\n\n+/).map(renderBlock);
