// One model's structure, plot and sequence views, with a shared residue selection.

import { SCHEMES, colourResidues, listSchemes, createSwatch } from "./colours.js";
import { $, formatCount, createElement } from "./dom.js";
import { Profile } from "./profile.js";
import { Sequence } from "./sequence.js";
import { distance } from "./superpose.js";
import { formatValue } from "./table.js";
import { OVERLAY_COLOUR, Viewer } from "./viewer.js";

const INTERFACE_CUTOFF = 8; // Å between Cα atoms

export class ModelPanel {
  constructor() {
    const listeners = { onHover: (row) => this.#hover(row), onSelect: (rows) => this.select(rows) };
    this.profile = new Profile($("#profile"), listeners);
    this.sequence = new Sequence($("#sequence"), listeners);
    try {
      this.viewer = new Viewer($("#viewer"), listeners);
    } catch {
      const reason = "The 3-D view needs WebGL, which this browser has turned off.";
      $("#stage").replaceChildren(createElement("p", { className: "notice" }, reason));
    }
    for (const control of [$("#colour"), $("#drawing")]) control.onchange = () => this.#paint();
    for (const button of document.querySelectorAll("#camera button")) {
      button.onclick = () => this.viewer.handleKey(button.dataset.key);
    }
    $("#workbench").addEventListener("keydown", ({ key }) => key === "Escape" && this.select([]));
  }

  // `sameTarget`: the previous model has the same target. `other`: a model to superpose, or null.
  show(model, sameTarget, other) {
    this.model = model;
    const scheme = $("#colour").value;
    const options = listSchemes(model).map((name) => new Option(SCHEMES[name].title, name, false, name === scheme));
    $("#colour").replaceChildren(...options);
    this.viewer?.load(model, sameTarget);
    this.sequence.load(model);
    this.hoveredRow = null;
    this.profile.mark(null);
    this.select([]);
    this.#paint();
    this.overlay(other);
  }

  overlay(other) {
    const fit = this.viewer?.overlay(other);
    const text = fit && `${other.name}: Cα RMSD ${fit.rmsd.toFixed(1)} Å over ${formatCount(fit.pairs, "residue")}`;
    $("#fit").replaceChildren(fit ? createSwatch(OVERLAY_COLOUR, text) : "");
    this.viewer?.draw();
  }

  select(rows, zoom = false) {
    this.rows = rows;
    for (const view of [this.profile, this.sequence, this.viewer]) view?.select(rows, zoom);
    this.#describe(rows);
    this.viewer?.draw();
  }

  // Selects the residues within INTERFACE_CUTOFF of the other chain, or else both chains whole.
  selectInterface({ chain, partner }) {
    const findChainRows = (name) => [...this.model.chains.keys()].filter((row) => this.model.chains[row] === name);
    const [chainRows, partnerRows, ca] = [findChainRows(chain), findChainRows(partner), this.viewer?.main.ca];
    const filterNear = (rows, others) =>
      rows.filter((row) => others.some((other) => distance(ca[row], ca[other]) < INTERFACE_CUTOFF));
    const interfaceRows = ca ? [...filterNear(chainRows, partnerRows), ...filterNear(partnerRows, chainRows)] : [];
    this.select(interfaceRows.length ? interfaceRows : [...chainRows, ...partnerRows], true);
  }

  #hover(row) {
    if (row === this.hoveredRow) return;
    this.hoveredRow = row;
    for (const view of [this.profile, this.sequence, this.viewer]) view?.mark(row);
    this.#describe(row === null ? this.rows : [row]);
    this.viewer?.draw();
  }

  #paint() {
    const scheme = $("#colour").value;
    const { colours, legend } = colourResidues(this.model, scheme);
    const isChecked = (name) => $(`#drawing [name=${name}]`).checked;
    const visibleRows = isChecked("trimmed") ? new Set(this.model.trusted) : null;
    const isEmpty = visibleRows?.size === 0;
    this.profile.show(this.model, colours, SCHEMES[scheme].isError);
    this.sequence.paint(colours);
    this.viewer?.style({ colours, sideChains: isChecked("sideChains"), ligands: isChecked("ligands") && !isEmpty, visibleRows });
    this.viewer?.draw();
    if (!this.viewer) return;
    $("#legend").replaceChildren(...legend);
    $("#empty-view").hidden = !isEmpty;
    $("#empty-view").textContent = `Nothing to show: no part of this model is predicted to lie within ${this.model.max_error} Å of its true position.`;
  }

  #describe(rows) {
    if (!rows.length) return $("#residue").replaceChildren("Point at a residue, or drag over a stretch.");
    const { sequence, chains, numbers, measures } = this.model;
    const label = (row) => `${chains[row]}:${numbers[row]} ${sequence[row]}`;
    const [first, last] = [rows[0], rows.at(-1)];
    const segment = last - first === rows.length - 1 ? `${label(first)} to ${label(last)}` : formatCount(rows.length, "residue");
    const means = Object.entries(measures).map(([name, values]) => {
      const present = rows.map((row) => values[row]).filter((value) => value !== null);
      const mean = present.length ? present.reduce((a, b) => a + b) / present.length : null;
      const { title, isError } = SCHEMES[name];
      return ` · ${title} ${isError ? `${formatValue(mean, 1)} Å` : formatValue(mean, name === "plddt" ? 0 : 2)}`;
    });
    $("#residue").replaceChildren(createElement("b", {}, rows.length === 1 ? label(first) : segment), ...means);
  }
}
