// A paginated table that sorts across all pages.

import { createElement } from "./dom.js";

const PAGE_ROWS = 50;
const collator = new Intl.Collator("en", { numeric: true });

// A column has a `key` into the rows and a `title`. One of numbers has `digits` after the point, and
// may have a minimum of `significant` digits.
// Options: `link` is the key of the cell that calls `onSelect(row)`, unless `getDisabledReason(row)`
// returns text. `heading(row)` starts a group of rows, while they are in their original order.
// `sort` and `page` restore those fields of another table.
export class Table {
  constructor(container, { columns, rows }, options = {}) {
    Object.assign(this, { columns, rows, options });
    this.body = createElement("tbody");
    this.headers = columns.map((column) => this.#createHeader(column));
    const head = createElement("thead", {}, createElement("tr", {}, ...this.headers));
    const region = { className: "scroll", tabIndex: 0, role: "region", ariaLabel: container.ariaLabel };
    this.scroller = createElement("div", region, createElement("table", {}, head, this.body));
    this.previousButton = createElement("button", { type: "button", onclick: () => this.#changePage(-1) }, "Previous");
    this.nextButton = createElement("button", { type: "button", onclick: () => this.#changePage(1) }, "Next");
    this.pageLabel = createElement("span", { className: "hint" });
    const pager = { className: "controls", hidden: rows.length <= PAGE_ROWS };
    container.replaceChildren(this.scroller, createElement("p", pager, this.previousButton, this.nextButton, this.pageLabel));
    const sort = columns.some(({ key }) => key === options.sort?.key) ? options.sort : null;
    this.#setSort(sort, Math.min(options.page ?? 0, Math.floor(Math.max(0, rows.length - 1) / PAGE_ROWS)));
  }

  mark(selected) {
    this.selected = selected;
    for (const [row, rowElement] of this.rowElements) rowElement.ariaCurrent = row === selected ? "true" : null;
  }

  #createHeader(column) {
    const button = createElement("button", { type: "button", title: column.description ?? "" }, column.title);
    const header = createElement("th", { scope: "col", className: this.#getClassName(column) }, button);
    button.onclick = () => this.#cycleSort(column, header);
    return header;
  }

  #getClassName(column) {
    return column.digits == null ? `text ${column.key === this.options.link ? "name" : ""}` : "number";
  }

  // Clicks cycle through ascending, descending and the original order.
  #cycleSort({ key }, header) {
    const direction = { ascending: "descending", descending: null, none: "ascending" }[header.ariaSort ?? "none"];
    this.#setSort(direction && { key, direction }, 0);
  }

  #setSort(sort, page) {
    Object.assign(this, { sort, page });
    this.columns.forEach(({ key }, index) => (this.headers[index].ariaSort = key === sort?.key ? sort.direction : null));
    this.order = sort ? sortRows(this.rows, sort.key, sort.direction === "ascending" ? 1 : -1) : this.rows;
    this.#changePage(0);
  }

  #changePage(pages) {
    this.page += pages;
    this.#draw();
    this.scroller.scrollTop = 0;
  }

  #draw() {
    const start = this.page * PAGE_ROWS;
    const pageRows = this.order.slice(start, start + PAGE_ROWS);
    this.rowElements = new Map(pageRows.map((row) => [row, this.#createRow(row)]));
    this.body.replaceChildren();
    let group;
    for (const [row, rowElement] of this.rowElements) {
      const heading = this.order === this.rows && this.options.heading?.(row);
      if (heading && heading !== group) this.body.append(this.#createHeading((group = heading)));
      this.body.append(rowElement);
    }
    const [first, last, total] = [start + 1, start + pageRows.length, this.rows.length];
    this.pageLabel.textContent = `Rows ${first}–${last} of ${total.toLocaleString("en")}`;
    this.previousButton.disabled = first === 1;
    this.nextButton.disabled = last === total;
    this.mark(this.selected);
  }

  #createHeading(text) {
    const cell = { scope: "rowgroup", colSpan: this.columns.length };
    return createElement("tr", { className: "group" }, createElement("th", cell, createElement("span", {}, text)));
  }

  #createRow(row) {
    const { link, onSelect, getDisabledReason } = this.options;
    const reason = getDisabledReason?.(row);
    const createLink = (text) =>
      reason ? createElement("span", { className: "hint" }, `${text} (${reason})`) : createElement("button", { type: "button" }, text);
    const cells = this.columns.map((column) => {
      const text = formatValue(row[column.key], column.digits, column.significant);
      return createElement("td", { className: this.#getClassName(column) }, column.key === link ? createLink(text) : text);
    });
    return createElement("tr", onSelect && !reason ? { onclick: () => onSelect(row) } : {}, ...cells);
  }
}

export function formatValue(value, digits, significant = 0) {
  if (value == null) return "–";
  if (typeof value !== "number" || digits == null) return String(value);
  const hasTooFewDigits = significant && value && Math.abs(value) < 10 ** (significant - 1 - digits);
  return hasTooFewDigits ? value.toPrecision(significant) : value.toFixed(digits);
}

// Numbers (with a decimal point or comma) sort before strings. Empty cells sort last.
function sortRows(rows, key, sign) {
  const numbers = [], strings = [], blanks = [];
  for (const row of rows) {
    const value = row[key];
    const number = typeof value === "string" ? Number(value.replace(",", ".")) : Number(value);
    if (value == null || value === "") blanks.push(row);
    else if (Number.isNaN(number)) strings.push(row);
    else numbers.push([number, row]);
  }
  numbers.sort((a, b) => sign * (a[0] - b[0]));
  strings.sort((a, b) => sign * collator.compare(a[key], b[key]));
  return numbers.map(([, row]) => row).concat(strings, blanks);
}
