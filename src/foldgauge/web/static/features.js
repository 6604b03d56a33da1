// The page that predicts from features: of a typed row, or of a table.

import { $, formatCount, saveFile } from "/views/dom.js";
import { withErrorReporting } from "/views/messages.js";
import { Table } from "/views/table.js";
import { acceptFiles } from "./files.js";
import { PageJobs } from "./page_jobs.js";
import { clearRow, fillExampleRow, predictRow, restoreRow, saveRow, isRowRequested, updateStaleNotice } from "./row.js";
import { createFormData } from "./server.js";

const MAX_LISTED_PROBLEMS = 5;

const pageJobs = new PageJobs({
  resultPath: "predictions",
  showResult({ file, model, outside, problems, notes, table }, source, isNew) {
    clearRow();
    const modelLabel = model === "*" ? `every model, the best ${$("#model").dataset.first} first` : model;
    $("#made-by").textContent = `Predictions for ${file}, by ${modelLabel}`;
    $("#outside").hidden = !outside;
    $("#outside").textContent = `Far outside the training data: ${formatCount(outside, "row")}. See the column outside_reason.`;
    $("#table-notes").hidden = !notes.length;
    $("#table-notes").textContent = notes.join("; ");
    $("#left-out").hidden = !problems.length;
    $("#left-out").textContent = `Left out ${problems.slice(0, MAX_LISTED_PROBLEMS).join("; ")}`;
    if (problems.length > MAX_LISTED_PROBLEMS) $("#left-out").append(`; and ${problems.length - MAX_LISTED_PROBLEMS} more`);
    $("#download-csv").onclick = withErrorReporting(async () => saveFile(await source.download("predictions.csv")));
    $("#table-result").hidden = false;
    new Table($("#predictions"), table);
    if (isNew) $("#table-result").scrollIntoView();
  },
  showOptions({ model }) {
    $("#model").value = model;
    saveRow();
  },
  clearResult: () => ($("#table-result").hidden = true),
});

async function submitRow() {
  pageJobs.hideShown();
  await predictRow(true);
}

$("#row").oninput = () => {
  saveRow();
  updateStaleNotice();
};
$("#row").onsubmit = withErrorReporting((event) => {
  event.preventDefault();
  return submitRow();
});
$("#example-row").onclick = withErrorReporting(() => {
  fillExampleRow();
  return submitRow();
});

const getModelField = () => ["model", $("#model").value];

$("#model").onchange = withErrorReporting(async () => {
  saveRow();
  await Promise.all([pageJobs.setOption("model", createFormData([getModelField()])), isRowRequested() && predictRow(false)]);
});

acceptFiles($("#table"), $("#example-table"), "table.csv", ([file]) =>
  pageJobs.startUpload("table", createFormData([["file", file], getModelField()])),
);

withErrorReporting(async () => {
  restoreRow();
  await pageJobs.resumeFromUrl();
  if (isRowRequested()) await predictRow(false);
})();
