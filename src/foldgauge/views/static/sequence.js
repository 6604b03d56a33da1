// The sequence, chain by chain, with each residue's colour under it.

import { createElement } from "./dom.js";
import { trackPointer } from "./pointer.js";

const BLOCK_SIZE = 10; // residues

export class Sequence {
  constructor(container, listeners) {
    this.container = container;
    trackPointer(container, (event) => event.target.row ?? null, listeners);
  }

  load({ sequence, chains, numbers }) {
    this.letters = [...sequence].map((letter, row) => createElement("i", { row }, letter));
    this.selected = [];
    const lines = [];
    let block;
    this.letters.forEach((letter, row) => {
      const startsChain = chains[row] !== chains[row - 1];
      if (startsChain) lines.push(createElement("p", {}, createElement("b", {}, chains[row])));
      if (startsChain || block.childElementCount === BLOCK_SIZE) {
        block = lines.at(-1).appendChild(createElement("span"));
        block.dataset.number = numbers[row];
      }
      block.append(letter);
    });
    this.container.replaceChildren(...lines);
  }

  paint(colours) {
    this.letters.forEach((letter, row) => (letter.style.borderColor = colours[row]));
  }

  select(rows) {
    for (const letter of this.selected) letter.classList.remove("selected");
    this.selected = rows.map((row) => this.letters[row]);
    for (const letter of this.selected) letter.classList.add("selected");
    if (!rows.length) return;
    // `scrollIntoView` would also scroll the page.
    const { offsetTop, offsetHeight } = this.selected[0].parentElement;
    const { scrollTop, clientHeight } = this.container;
    const isVisible = offsetTop >= scrollTop && offsetTop + offsetHeight <= scrollTop + clientHeight;
    if (!isVisible) this.container.scrollTop = offsetTop;
  }

  mark(row) {
    this.marked?.classList.remove("marked");
    this.marked = this.letters[row];
    this.marked?.classList.add("marked");
  }
}
