// The application's header: a sidebar on wide screens, and a top bar with bottom tabs on phones.

import { getLocale, getText, language, toggleLanguage } from "../core/i18n.js";
import { getIdentity, getKey } from "../core/session.js";
import { renderButton } from "./controls.js";
import { openDialog } from "./dialog.js";
import { createElement, setChildren } from "./dom.js";
import { renderIcon } from "./icons.js";
import { openKeyDialog } from "./key-dialog.js";

const MAX_TAB_COUNT = 5; // further pages are in the overflow menu

const renderDocsLink = () =>
  createElement(
    "a.button.quiet.docs-link",
    { href: "docs" },
    renderIcon("code"),
    getText("page.docs"),
  );

/** Renders the links to `pages`. `onLanguageChange` must render the application again. */
export function renderNavigation(pages, currentPage, onLanguageChange) {
  const overflowPages = pages.slice(MAX_TAB_COUNT);
  const renderLink = (page) =>
    createElement(
      overflowPages.includes(page) ? "a.overflow" : "a",
      { href: `#${page.name}`, "aria-current": page === currentPage },
      renderIcon(page.icon),
      getText(`page.${page.name}`),
    );
  const openMenu = () => {
    const menu = createElement(
      ".menu",
      { onclick: () => dialog.close() },
      overflowPages.map(renderLink),
      renderDocsLink(),
    );
    const dialog = openDialog(getText("more"), menu);
  };
  const switchLanguage = () => {
    toggleLanguage();
    onLanguageChange();
    document.querySelector(".language-button").focus();
  };
  const menuProperties = { onclick: openMenu, "aria-current": overflowPages.includes(currentPage) };
  document.documentElement.lang = getLocale();
  setChildren(
    document.querySelector("header"),
    createElement(
      "a.brand",
      { href: "#" },
      createElement("img", { src: "console/icon.svg", alt: "" }),
      "Sortline",
    ),
    createElement(
      "nav",
      pages.map(renderLink),
      createElement("button.menu-button", menuProperties, renderIcon("menu"), getText("more")),
    ),
    createElement(
      ".account",
      renderDocsLink(),
      getKey() &&
        renderButton(
          ".quiet.key-button",
          () => openKeyDialog(getText("key.replace")),
          renderIcon("key"),
          createElement("span", getIdentity().name),
        ),
      renderButton(
        ".quiet.language-button",
        switchLanguage,
        renderIcon("globe"),
        language === "zh" ? "English" : "中文",
      ),
    ),
  );
}
