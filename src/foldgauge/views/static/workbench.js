// Connects the ranking to the model panel. `source` is the server or a standalone report:
// `source.read(path)` returns JSON, and `source.download(path)` a file's `blob` and `name`.
// A report also has `source.isOmitted(path)`.

import { $, saveFile } from "./dom.js";
import { showFindings } from "./findings.js";
import { withErrorReporting } from "./messages.js";
import { ModelPanel } from "./model.js";
import { Ranking } from "./ranking.js";

const MAX_OVERLAY_RANK = 20;

let panel; // a singleton, since browsers limit the number of WebGL contexts
let workbench;

// Shows the ranking and the model called `name`, by default the first. With `keepView`, `content`
// updates the open ranking, whose filter, sort order and model stay.
export async function openWorkbench(source, content, { name, keepView } = {}) {
  $("#workbench").hidden = false;
  panel ??= new ModelPanel();
  const previous = keepView ? workbench : null;
  workbench = new Workbench(source, content, previous?.ranking.getView());
  const { rows } = content.table;
  const selectedName = previous?.currentRow?.name ?? name;
  await workbench.show(rows.find((row) => row.name === selectedName) ?? rows[0]);
}

class Workbench {
  visitedRows = new Set();
  currentRow = null;

  constructor(source, content, view) {
    this.source = source;
    this.ranking = new Ranking(content, withErrorReporting((row) => this.show(row)), view);
    const bindDownload = (button, path) => (button.onclick = withErrorReporting(async () => saveFile(await source.download(path()))));
    bindDownload($("#download-csv"), () => "csv");
    for (const button of document.querySelectorAll("[data-copy]")) {
      bindDownload(button, () => `models/${this.currentRow.row}/${button.dataset.copy}`);
    }
    $("#overlay").onchange = withErrorReporting(async () => {
      const choice = $("#overlay").selectedOptions[0];
      const other = await this.#readOverlay(choice).catch((error) => {
        $("#overlay").value = "";
        panel.overlay(null);
        throw error;
      });
      if (choice.selected && choice.isConnected) panel.overlay(other);
    });
  }

  async show(row) {
    const sameTarget = this.currentRow?.target === row.target;
    const choices = this.#listOverlayOptions(row, sameTarget ? $("#overlay").value : "");
    const request = (Workbench.latest = Promise.all([
      this.source.read(`models/${row.row}`),
      this.#readOverlay(choices.find((choice) => choice.selected)),
    ]));
    const [model, other] = await request;
    if (request !== Workbench.latest) return; // A later request superseded this one.
    this.currentRow = row;
    this.visitedRows.add(row);
    this.ranking.mark(row);
    $("#shown").textContent = row.name;
    $("#shown").title = row.file;
    $("#overlay").replaceChildren(...choices);
    panel.show(model, sameTarget, other);
    showFindings(model, panel);
    for (const button of document.querySelectorAll("[data-copy]")) {
      const isEmpty = button.dataset.copy === "trimmed" && !model.trusted.length;
      button.hidden = isEmpty || Boolean(this.source.isOmitted?.(`models/${row.row}/${button.dataset.copy}`));
    }
    this.source.onShow?.(row);
  }

  // The overlay options are the native, the target's top models, and the visited models.
  #listOverlayOptions(row, selectedPath) {
    const models = this.ranking.byTarget.get(row.target);
    const candidates = models.filter((candidate) => candidate.rank <= MAX_OVERLAY_RANK || this.visitedRows.has(candidate));
    const choices = [
      ["Nothing", ""],
      ...(row.true_rmsd == null ? [] : [["The native", `models/${models[0].row}/native`]]),
      ...candidates.filter((candidate) => candidate !== row && !candidate.is_omitted).map((candidate) => [candidate.name, `models/${candidate.row}`]),
    ];
    return choices.map(([name, path]) => new Option(name, path, false, path === selectedPath));
  }

  async #readOverlay(choice) {
    return choice?.value ? { ...(await this.source.read(choice.value)), name: choice.text } : null;
  }
}
