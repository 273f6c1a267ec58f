// Site paths, such as "district/street/station".

import { requestJson } from "./api.js";
import { getText } from "./i18n.js";
import { getIdentity } from "./session.js";

export const splitSite = (site) =>
  site
    .normalize()
    .split(/[/／]/)
    .map((segment) => segment.trim())
    .filter(Boolean);

export const normalizeSite = (site) => splitSite(site).join("/");

/** Returns the display `name` and `parentPath` of the normalized path `site`, which may be null. */
export function describeSite(site) {
  const segments = site?.split("/") ?? [getText("site.none")];
  return { name: segments.at(-1), parentPath: segments.slice(0, -1).join(" / ") };
}

/** Returns whether the normalized path `site` is `root` or is below it. */
export const isWithinSite = (site, root) => `${site}/`.startsWith(`${root}/`);

/** Returns whether the key may record at the normalized path `site`. */
export const canAccessSite = (site) =>
  getIdentity().sites?.some((root) => isWithinSite(site, root)) ?? true;

/** Returns the paths that have inspections, or an empty list if the request fails. */
export const fetchSites = () =>
  requestJson("v1/sites").then(
    ({ sites }) => sites,
    () => [],
  );

/** Returns `site` and each of its ancestors. */
export const listSitePrefixes = (site) =>
  splitSite(site).map((_, index, segments) => segments.slice(0, index + 1).join("/"));
