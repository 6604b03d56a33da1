// DOM utilities.

export const $ = (selector) => document.querySelector(selector);

// Children that are strings become text, never markup.
export function createElement(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export const formatCount = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const range = (start, stop) => Array.from({ length: stop - start }, (_, n) => start + n);

const REVOKE_DELAY_MS = 60_000; // A browser may ask where to save it first.

export function saveFile({ blob, name }) {
  const link = createElement("a", { download: name, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), REVOKE_DELAY_MS);
}
