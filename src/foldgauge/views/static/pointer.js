// Hover and drag selection of residues, shared by the plot and the sequence.

import { range } from "./dom.js";

export const inclusiveRange = (a, b) => range(Math.min(a, b), Math.max(a, b) + 1);

// `getRowAt(event)` returns the residue under the pointer, or null.
export function trackPointer(area, getRowAt, { onHover, onSelect }) {
  let anchor = null;
  area.addEventListener("pointerdown", (event) => (anchor = getRowAt(event)));
  area.addEventListener("pointermove", (event) => onHover(getRowAt(event)));
  area.addEventListener("pointerup", (event) => {
    if (anchor !== null) onSelect(inclusiveRange(anchor, getRowAt(event) ?? anchor));
    anchor = null;
  });
  area.addEventListener("pointerleave", () => {
    anchor = null;
    onHover(null);
  });
}
