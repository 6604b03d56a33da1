// The findings panel: the displayed model's interfaces, worst segments and trusted residues.

import { $, formatCount, range } from "./dom.js";
import { Table } from "./table.js";

export function showFindings(model, panel) {
  const renderTable = (id, link, onSelect) => {
    const table = new Table($(`#${id}`), model[id], {
      link,
      onSelect: (row) => {
        table.mark(row);
        onSelect(row);
        $("#stage").scrollIntoView({ block: "nearest" });
      },
    });
  };
  renderTable("interfaces", "chains", (row) => panel.selectInterface(row));
  renderTable("stretches", "residues", ({ start, stop }) => panel.select(range(start, stop), true));
  $("#interfaces-part").hidden = !model.interfaces.rows.length;
  if (!model.stretches.rows.length) $("#stretches").replaceChildren("None stands out.");

  const { trusted, sequence, max_error: maxError } = model;
  const subject = trusted.length
    ? `${trusted.length.toLocaleString("en")} of ${formatCount(sequence.length, "residue")} are`
    : "No part of this model is";
  const position = model.interfaces.rows.length ? "true position in the chain" : "true position";
  $("#trusted").textContent = `${subject} predicted to lie within ${maxError} Å of the ${position}.`;
}
