// The ranking table, grouped by target, and the lists of skipped files and notes.

import { $, formatCount, createElement } from "./dom.js";
import { Table } from "./table.js";

export class Ranking {
  // `view` is the result of another ranking's `getView`.
  constructor(content, onSelect, view = {}) {
    const { columns, rows } = content.table;
    Object.assign(this, { columns, rows, onSelect, byTarget: new Map() });
    for (const row of rows) {
      if (row.rank === 1) this.byTarget.set(row.target, []);
      this.byTarget.get(row.target).push(row);
    }
    const options = [...this.byTarget.keys()].map((target) => new Option(this.#describeTarget(target), target));
    const select = $("#targets select");
    select.replaceChildren(new Option(`All ${this.byTarget.size}`, ""), ...options);
    select.value = this.byTarget.has(view.target) ? view.target : "";
    select.onchange = () => {
      const [best] = this.#renderTable({ sort: this.table.sort });
      if (best.is_omitted) this.mark(best);
      else onSelect(best);
    };
    $("#targets").hidden = this.byTarget.size === 1;
    this.#renderTable(view);
    showList($("#problems"), content.problems, `${content.problems.length} left out`);
    showList($("#notes"), content.notes, formatCount(content.notes.length, "note"));
    showMethod(content);
    showOmittedCount(rows);
    showNatives(content.natives);
  }

  getView() {
    return { target: Number($("#targets select").value), sort: this.table.sort, page: this.table.page };
  }

  mark(row) {
    this.table.mark(row);
    const [best, ...others] = this.byTarget.get(row.target);
    const suffix = this.byTarget.size > 1 ? ` for target ${row.target}` : "";
    const prefix = others.length ? `Recommended${suffix}: ` : `The only model${suffix}: `;
    const rmsd = `. Expect an RMSD of ${best.predicted_rmsd.toFixed(1)} Å (90% interval ${best.interval}).`;
    const dockq = best.predicted_dockq == null ? "" : ` Its predicted DockQ is ${best.predicted_dockq.toFixed(2)}.`;
    $("#verdict").replaceChildren(prefix, createElement("b", {}, best.name), rmsd, dockq);
  }

  #describeTarget(target) {
    const models = this.byTarget.get(target);
    return `${target}: ${formatCount(models[0].residues, "residue")}, ${formatCount(models.length, "model")}`;
  }

  // Renders and returns the rows of the selected target, or all rows if none is selected.
  #renderTable({ sort, page }) {
    const target = Number($("#targets select").value);
    const rows = this.byTarget.get(target) ?? this.rows;
    const isMixed = !target && this.byTarget.size > 1;
    const columns = isMixed ? [...this.columns, { key: "target", title: "Target", digits: 0 }] : this.columns;
    const heading = (row) => isMixed && `Target ${this.#describeTarget(row.target)}`;
    const getDisabledReason = (row) => row.is_omitted && "left out";
    const options = { link: "name", onSelect: this.onSelect, heading, getDisabledReason, sort, page };
    this.table = new Table($("#ranking"), { columns, rows }, options);
    return rows;
  }
}

function showList(details, lines, summary) {
  details.hidden = !lines.length;
  details.querySelector("summary").textContent = summary;
  details.querySelector("ul").replaceChildren(...lines.map((line) => createElement("li", {}, line)));
}

function showOmittedCount(rows) {
  const count = rows.filter((row) => row.is_omitted).length;
  $("#omitted").hidden = !count;
  $("#omitted").textContent = `To keep this report small, the structures of ${formatCount(count, "model")} are left out. foldgauge serve shows them all.`;
}

function showNatives(natives) {
  const describeUse = (targets) =>
    targets.length ? `target${targets.length > 1 ? "s" : ""} ${targets.join(", ")}` : "not used: it is no target's best match";
  const lines = natives.map(({ name, targets }) => `${name} (${describeUse(targets)})`);
  showList($("#natives"), lines, formatCount(lines.length, "native"));
}

function showMethod({ table, generator, consensus }) {
  const evidence = new Set(table.rows.flatMap((row) => row.evidence.split("+")));
  $("#method").textContent =
    `Predicted without the native by ${generator}, from: ${[...evidence].join(", ")}. ` +
    `The rank follows ${consensus ? "the consensus" : "GDT_TS, or DockQ for a complex"}.`;
  const defined = table.columns.filter((column) => column.description);
  $("#meanings").replaceChildren(
    ...defined.flatMap(({ title, description }) => [createElement("dt", {}, title), createElement("dd", {}, description)]),
  );
}
