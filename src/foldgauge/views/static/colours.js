// Colour schemes for residues, and their legends.

import { createElement } from "./dom.js";

// AlphaFold's pLDDT palette, from high to low confidence.
const BAND_COLOURS = ["#0053d6", "#65cbf3", "#ffdb13", "#ff7d45"];
// Okabe & Ito's colour-blind-safe palette.
const CHAIN_COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#f0e442"];
const MISSING_COLOUR = "#b8bec7";
const MAX_LEGEND_CHAINS = 8;

const LDDT = { edges: [0.9, 0.7, 0.5], labels: ["over 0.9", "0.7–0.9", "0.5–0.7", "under 0.5"] };
const PLDDT = { edges: [90, 70, 50], labels: ["over 90", "70–90", "50–70", "under 50"] };
const ERROR = { edges: [1, 2, 4], labels: ["under 1 Å", "1–2", "2–4", "over 4"], isError: true };

export const SCHEMES = {
  predicted_lddt: { title: "Predicted lDDT", ...LDDT },
  predicted_error: { title: "Predicted error", ...ERROR },
  plddt: { title: "pLDDT", ...PLDDT },
  true_lddt: { title: "True lDDT", ...LDDT },
  true_error: { title: "True error", ...ERROR },
  chain: { title: "Chain" },
};

export const listSchemes = (model) =>
  Object.keys(SCHEMES).filter((name) => name === "chain" || name in model.measures);

// Returns a colour for each residue, and the legend's entries.
export function colourResidues(model, name) {
  if (name === "chain") {
    const names = [...new Set(model.chains)];
    const byName = new Map(names.map((chain, index) => [chain, CHAIN_COLOURS[index % CHAIN_COLOURS.length]]));
    const legend = [...byName].slice(0, MAX_LEGEND_CHAINS).map(([chain, colour]) => createSwatch(colour, chain));
    return { colours: model.chains.map((chain) => byName.get(chain)), legend };
  }
  const { edges, labels, isError } = SCHEMES[name];
  const findBand = (value) => edges.filter((edge) => (isError ? value > edge : value < edge)).length;
  return {
    colours: model.measures[name].map((value) => (value === null ? MISSING_COLOUR : BAND_COLOURS[findBand(value)])),
    legend: labels.map((label, index) => createSwatch(BAND_COLOURS[index], label)),
  };
}

export function createSwatch(background, label) {
  const patch = createElement("i");
  patch.style.background = background;
  return createElement("span", {}, patch, label);
}
