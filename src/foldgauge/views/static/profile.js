// The plot of quality by residue, with the chains' boundaries.

import { inclusiveRange, trackPointer } from "./pointer.js";

const MARGIN = { left: 30, right: 8, top: 20, bottom: 26 }; // pixels
const LABEL_SPACING = 56; // pixels between residue numbers
const STRIP_HEIGHT = 5; // pixels, for the residues' colours
const [TEXT_COLOUR, MUTED_COLOUR, GRID_COLOUR, SELECTION_COLOUR] = ["#1c2430", "#556070", "#e3e7ec", "#f9d5ec"];
const LINES = {
  lddt: [
    { key: "predicted_lddt", label: "predicted lDDT", colour: "#0072b2", width: 2 },
    { key: "plddt", label: "pLDDT", colour: "#b57600", width: 1, scale: 0.01 },
    { key: "true_lddt", label: "true", colour: TEXT_COLOUR, width: 1 },
  ],
  error: [
    { key: "predicted_error", label: "predicted error, Å", colour: "#0072b2", width: 2 },
    { key: "true_error", label: "true", colour: TEXT_COLOUR, width: 1 },
  ],
};

export class Profile {
  constructor(canvas, listeners) {
    Object.assign(this, { canvas, context: canvas.getContext("2d"), rows: [], marked: null });
    trackPointer(canvas, (event) => this.#getRowAt(event.offsetX), listeners);
    canvas.addEventListener("keydown", (event) => this.#handleKey(event, listeners.onSelect));
    new ResizeObserver(() => this.#draw()).observe(canvas);
  }

  show(model, colours, isError) {
    const lines = LINES[isError ? "error" : "lddt"].filter(({ key }) => key in model.measures);
    const reduceMax = (max, { key }) => model.measures[key].reduce((a, b) => Math.max(a, b), max);
    const top = isError ? 2 * Math.ceil(lines.reduce(reduceMax, 1) / 2) : 1;
    Object.assign(this, { model, colours, lines, top, length: colours.length });
    this.#draw();
  }

  select(rows) {
    this.rows = rows;
    this.#draw();
  }

  mark(row) {
    this.marked = row;
    this.#draw();
  }

  #handleKey(event, onSelect) {
    const step = { ArrowLeft: -1, ArrowRight: 1, PageUp: -10, PageDown: 10 }[event.key];
    if (!step) return;
    event.preventDefault();
    if (!this.rows.includes(this.cursor)) this.anchor = this.cursor = this.rows[0] ?? -1;
    this.cursor = this.#clamp(this.cursor + step);
    if (!event.shiftKey || this.anchor < 0) this.anchor = this.cursor;
    onSelect(inclusiveRange(this.anchor, this.cursor));
  }

  #clamp(row) {
    return Math.max(0, Math.min(this.length - 1, row));
  }

  #getRowAt(x) {
    return this.#clamp(Math.floor((x - MARGIN.left) / this.step));
  }

  // A residue's left edge.
  #x(row) {
    return MARGIN.left + row * this.step;
  }

  #y(value) {
    return this.bottom - (value / this.top) * (this.bottom - MARGIN.top);
  }

  #draw() {
    const { canvas, context } = this;
    if (!this.model || !canvas.clientWidth) return;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = "12px system-ui, sans-serif";
    this.step = (canvas.clientWidth - MARGIN.left - MARGIN.right) / this.length;
    this.bottom = canvas.clientHeight - MARGIN.bottom;
    for (const row of this.rows) this.#fillColumn(SELECTION_COLOUR, this.#x(row), this.step + 0.5);
    this.#drawScale();
    this.#drawResidues();
    this.#drawLines();
    if (this.marked !== null) this.#fillColumn("#d0008f", this.#x(this.marked + 0.5), 1);
  }

  #fillColumn(colour, x, width) {
    this.context.fillStyle = colour;
    this.context.fillRect(x, MARGIN.top, width, this.bottom - MARGIN.top);
  }

  #drawText(text, x, y, colour = MUTED_COLOUR, align = "left") {
    Object.assign(this.context, { fillStyle: colour, textAlign: align });
    this.context.fillText(text, x, y);
    return x + this.context.measureText(text).width;
  }

  #drawScale() {
    for (const value of [0, this.top / 2, this.top]) {
      this.context.fillStyle = GRID_COLOUR;
      this.context.fillRect(MARGIN.left, this.#y(value), this.length * this.step, 1);
      this.#drawText(value, MARGIN.left - 5, this.#y(value) + 4, MUTED_COLOUR, "right");
    }
  }

  // Draws the colour strip, the chain boundaries, and the residue numbers that fit.
  #drawResidues() {
    const { chains, numbers } = this.model;
    const starts = [...chains.keys()].filter((row) => chains[row] !== chains[row - 1]);
    this.colours.forEach((colour, row) => {
      this.context.fillStyle = colour;
      this.context.fillRect(this.#x(row), this.bottom + 1, this.step + 0.5, STRIP_HEIGHT);
    });
    const baseline = this.bottom + STRIP_HEIGHT + 15;
    let nextFreeX = 0;
    starts.forEach((start, index) => {
      if (start) this.#fillColumn(MUTED_COLOUR, this.#x(start), 1);
      const end = this.#x(starts[index + 1] ?? this.length);
      if (this.#x(start) >= nextFreeX) {
        const label = end - this.#x(start) < LABEL_SPACING ? chains[start] : `${chains[start]}:${numbers[start]}`;
        nextFreeX = this.#drawText(label, this.#x(start), baseline, TEXT_COLOUR) + 4;
      }
      for (let row = start, last = nextFreeX - LABEL_SPACING / 2; this.#x(row) < end - LABEL_SPACING / 3; row++) {
        if (numbers[row] % 10 || this.#x(row) < last + LABEL_SPACING) continue;
        this.#drawText(numbers[row], (last = this.#x(row + 0.5)), baseline, MUTED_COLOUR, "center");
      }
    });
  }

  #drawLines() {
    const { context, model } = this;
    let x = MARGIN.left;
    for (const { key, label, colour, width, scale = 1 } of this.lines) {
      context.beginPath();
      model.measures[key].forEach((value, row, values) => {
        const isJoined = values[row - 1] != null && model.chains[row - 1] === model.chains[row];
        if (value !== null) context[isJoined ? "lineTo" : "moveTo"](this.#x(row + 0.5), this.#y(value * scale));
      });
      Object.assign(context, { strokeStyle: colour, lineWidth: width }).stroke();
      x = this.#drawText(`— ${label}`, x, 12, colour) + 12;
    }
  }
}
