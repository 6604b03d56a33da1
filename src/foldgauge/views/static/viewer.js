// The 3-D view, on 3Dmol.js. An atom's `b` is its residue's row, or -1 outside the protein.

import { superpose } from "./superpose.js";

export const OVERLAY_COLOUR = "#aab0b9";
const HIGHLIGHT = "#d0008f";
const LIGAND = { colorscheme: "greenCarbon" };
const ROTATION_STEP = 10; // degrees per key press
const PAN_STEP = 20; // pixels per key press
const HOVER_DELAY_MS = 60;
const ZOOM_FACTOR = 1.25;
const INITIAL_ZOOM = 1.2; // compensates for the wide margin of `zoomTo`
const MIN_VIEW_WIDTH = 30; // Å, so that a selected residue's neighbours stay visible
const LARGE_MODEL_RESIDUES = 1000; // from this size, the cartoon is coarser and side chains are lines
const BACKBONE = new Set(["N", "C", "O"]);
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export class Viewer {
  // Calls `onHover(row)` for the residue under the pointer, and `onSelect(rows)` on a click.
  constructor(container, { onHover, onSelect }) {
    Object.assign(this, { onHover, onSelect });
    // `upscale` renders four times the pixels, which is slow without a GPU.
    const options = { upscale: false, hoverDuration: HOVER_DELAY_MS, minimumZoomToDistance: MIN_VIEW_WIDTH };
    this.scene = $3Dmol.createViewer(container, options);
    container.addEventListener("pointerdown", () => container.focus({ preventScroll: true }));
    container.addEventListener("keydown", (event) => {
      const isBrowserShortcut = event.ctrlKey || event.metaKey || event.altKey;
      if (!isBrowserShortcut && this.handleKey(event.key, event.shiftKey)) event.preventDefault();
    });
  }

  // Returns whether `key` is bound to a camera action.
  handleKey(key, shift = false) {
    const [x, y] = ARROWS[key] ?? [];
    if (key in ARROWS && shift) this.scene.translateScene(PAN_STEP * x, PAN_STEP * y);
    else if (key in ARROWS) this.scene.rotate(ROTATION_STEP * (x + y), x ? "vy" : "vx");
    else if (key === "+" || key === "=") this.scene.zoom(ZOOM_FACTOR);
    else if (key === "-") this.scene.zoom(1 / ZOOM_FACTOR);
    else if (key === "0") this.#reset();
    else return false;
    return true;
  }

  // With `sameTarget`, superposes the model on the previous one and keeps the camera.
  load(model, sameTarget) {
    const previous = this.main;
    this.scene.removeAllModels().removeAllShapes();
    this.other = this.highlight = this.marker = null;
    this.isLarge = model.paired.length >= LARGE_MODEL_RESIDUES;
    this.scene.setDefaultCartoonQuality(this.isLarge ? 2 : 6);
    this.main = this.#addModel(model);
    this.main.molecule.setClickable({}, true, (atom) => atom.b >= 0 && this.onSelect([atom.b]));
    if (!this.isLarge) {
      const onHover = (atom) => this.onHover(atom.b >= 0 ? atom.b : null);
      this.main.molecule.setHoverable({}, true, onHover, () => this.onHover(null));
    }
    if (!(sameTarget && previous && superposeInPlace(this.main, previous))) this.#reset();
  }

  // Draws `model` in grey, or clears the overlay if it is null. Returns the superposition.
  overlay(model) {
    if (this.other) this.scene.removeModel(this.other.molecule);
    this.other = model && this.#addModel(model);
    this.other?.molecule.setStyle({}, { cartoon: { color: OVERLAY_COLOUR, style: "oval", width: 0.3, thickness: 0.3 } });
    return this.other && superposeInPlace(this.other, this.main);
  }

  // `visibleRows` is the set of residues to draw, or null for all.
  style({ colours, sideChains, ligands, visibleRows }) {
    const { molecule } = this.main;
    const colorfunc = (atom) => colours[atom.b];
    const isShown = (atom) => atom.b >= 0 && (!visibleRows || visibleRows.has(atom.b));
    molecule.setStyle({}, {});
    molecule.setStyle({ predicate: isShown }, { cartoon: { colorfunc, arrows: true } });
    if (sideChains) {
      const predicate = (atom) => isShown(atom) && !BACKBONE.has(atom.atom);
      const style = this.isLarge ? { line: { colorfunc } } : { stick: { colorfunc, radius: 0.15 } };
      molecule.setStyle({ predicate }, style, true);
    }
    if (ligands) {
      const selectNonProtein = (test) => ({ predicate: (atom) => atom.b < 0 && test(atom) });
      molecule.setStyle(selectNonProtein((atom) => !atom.hetflag), { cartoon: { color: "#7a9e7e" } });
      molecule.setStyle(selectNonProtein((atom) => atom.hetflag), { stick: LIGAND, sphere: { scale: 0.25, ...LIGAND } });
      molecule.setStyle(selectNonProtein((atom) => !atom.bonds.length), { sphere: { scale: 0.6, ...LIGAND } });
    }
  }

  // The selection is a separate 3Dmol.js model, which avoids rebuilding the cartoon.
  select(rows, zoom) {
    if (this.highlight) this.scene.removeModel(this.highlight);
    this.highlight = null;
    if (!rows.length) return;
    const selected = new Set(rows);
    const atoms = { model: this.main.molecule, predicate: (atom) => selected.has(atom.b) };
    this.highlight = this.scene.createModelFrom(atoms);
    const colorscheme = { prop: "elem", map: { ...$3Dmol.elementColors.defaultColors, C: HIGHLIGHT } };
    const style = rows.length >= LARGE_MODEL_RESIDUES ? { line: { colorscheme } } : { stick: { colorscheme } };
    this.highlight.setStyle({}, style);
    if (zoom) this.scene.zoomTo(atoms);
  }

  mark(row) {
    if (this.marker) this.scene.removeShape(this.marker);
    this.marker = null;
    if (row === null) return;
    const [x, y, z] = this.main.ca[row];
    this.marker = this.scene.addSphere({ center: { x, y, z }, radius: 1.4, color: HIGHLIGHT });
  }

  // Coalesces the changes within one animation frame.
  draw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.scene.render());
  }

  #addModel({ pdb, paired }) {
    const molecule = this.scene.addModel(pdb, "pdb");
    const atoms = molecule.selectedAtoms({});
    return { molecule, atoms, paired, ca: getAlphaCarbons(atoms) };
  }

  #reset() {
    this.scene.setView([...this.scene.getView().slice(0, 4), 0, 0, 0, 1]);
    this.scene.zoomTo().zoom(INITIAL_ZOOM);
  }
}

const getAlphaCarbons = (atoms) =>
  atoms.filter((atom) => atom.b >= 0 && atom.atom === "CA").map(({ x, y, z }) => [x, y, z]);

function superposeInPlace(moving, fixed) {
  const superposition = superpose(moving, fixed);
  if (!superposition) return null;
  for (const atom of moving.atoms) [atom.x, atom.y, atom.z] = superposition.transform([atom.x, atom.y, atom.z]);
  moving.ca = getAlphaCarbons(moving.atoms);
  return superposition;
}
