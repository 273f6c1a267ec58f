import { createSvgElement } from "./dom.js";

const ICON_PATHS = {
  back: "m15 5-7 7 7 7",
  bell: "M6 17v-6a6 6 0 0 1 12 0v6l1.5 1.5h-15zM10.5 21.5h3",
  bin: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13M10 11v5M14 11v5",
  camera: "M3 8h4l2-3h6l2 3h4v11H3zM15.5 13a3.5 3.5 0 1 1-7 0 3.5 3.5 0 0 1 7 0",
  chart: "M4 4v16h16M9 16v-5M13.5 16V7M18 16v-7",
  check: "m5 12 5 5 9-10",
  clock: "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M12 7v5l3 2",
  close: "M6 6l12 12M18 6 6 18",
  code: "m8 7-5 5 5 5M16 7l5 5-5 5",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  exclamation: "M12 5v9M12 19h.01",
  file: "M6 3h8l4 4v14H6zM9 12h6M9 16h6",
  flag: "M5 21V4h13l-3 4.5 3 4.5H5",
  frame: "M4 9V4h5M15 4h5v5M20 15v5h-5M9 20H4v-5M12 9v6M9 12h6",
  gauge: "M5 19a9 9 0 1 1 14 0zM12 14l4-5",
  globe: "M21 12a9 9 0 1 1-18 0 9 9 0 0 1 18 0M3 12h18M12 3c4 4 4 14 0 18-4-4-4-14 0-18",
  image: "M3 5h18v14H3zM3 16l5-5 5 5 3-3 5 5M16 9h.01",
  key: "M11 15a4 4 0 1 1-8 0 4 4 0 0 1 8 0M10 12l9-9M16 6l3 3",
  layers: "m12 3 9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5",
  list: "M9 6h11M9 12h11M9 18h11M4.5 6h.01M4.5 12h.01M4.5 18h.01",
  menu: "M4 7h16M4 12h16M4 17h16",
  minus: "M5 12h14",
  pencil: "m4 20 1-5L16 4l4 4L9 19zM14 6l4 4",
  plus: "M5 12h14M12 5v14",
  polygon: "m4 9 8-5 8 4-2 11-11 1z",
  search: "M17 10.5a6.5 6.5 0 1 1-13 0 6.5 6.5 0 0 1 13 0M15.5 15.5 21 21",
  send: "M21 3 3 10l7 4 4 7zM10 14l4-4",
  undo: "M9 5 4 10l5 5M4 10h11a5 5 0 0 1 0 10h-3",
  video: "M3 6h12v12H3zM15 10.5 21 7v10l-6-3.5",
  zoom: "M14 4h6v6M20 4l-6 6M10 20H4v-6M4 20l6-6",
};

export const renderIcon = (name) =>
  createSvgElement(
    "svg",
    { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true },
    createSvgElement("path", { d: ICON_PATHS[name] }),
  );
