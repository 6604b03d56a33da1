// The single-row form: its values, which persist in sessionStorage, and its prediction.

import { $ } from "/views/dom.js";
import { Table } from "/views/table.js";
import { postJson } from "./server.js";

const fields = [...document.querySelectorAll("#row input")];
const STORAGE_KEY = "foldgauge row";
let abortController = new AbortController();
let isRequested = false; // whether the last request was for the row rather than a table
let predictedValues = null; // the values that the displayed prediction is for

// Values are keyed by feature name, since retraining can change the features and their order.
const readValues = () => Object.fromEntries(fields.map((field) => [field.dataset.feature, field.value]));

export function saveRow() {
  sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ values: readValues(), model: $("#model").value, isRequested }));
}

export function restoreRow() {
  const stored = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
  if (!stored) return;
  const values = new Map(Object.entries(stored.values));
  for (const field of fields) field.value = values.get(field.dataset.feature) ?? "";
  if ([...$("#model").options].some(({ value }) => value === stored.model)) $("#model").value = stored.model;
  isRequested = stored.isRequested && fields.every((field) => values.has(field.dataset.feature));
}

export const isRowRequested = () => isRequested;

export function fillExampleRow() {
  for (const field of fields) field.value = field.dataset.example;
}

export function updateStaleNotice() {
  const isStale = predictedValues !== null && JSON.stringify(predictedValues) !== JSON.stringify(readValues());
  $("#stale").hidden = !isStale;
  $("#row-result").classList.toggle("stale", isStale);
}

// The server's template escapes all text in `html`.
function setResult(html, values) {
  $("#row-result").innerHTML = html;
  predictedValues = values;
  updateStaleNotice();
}

export function clearRow() {
  abortController.abort();
  isRequested = false;
  setResult("", null);
  saveRow();
}

// Predicts from the current values. An invalid field is marked and, with `moveFocus`, focused.
export async function predictRow(moveFocus) {
  abortController.abort();
  abortController = new AbortController();
  isRequested = true;
  saveRow();
  for (const field of fields) field.ariaInvalid = null;
  const values = readValues();
  try {
    const { html, table } = await postJson("/page/row", { values, model: $("#model").value }, abortController.signal);
    setResult(html, values);
    new Table($("#answers"), table);
    if (moveFocus) $("#row-result").scrollIntoView({ block: "nearest" });
  } catch (error) {
    if (error.name !== "AbortError") setResult("", null);
    const field = fields.find(({ dataset }) => dataset.feature === error.field);
    if (field) field.ariaInvalid = "true";
    if (field && moveFocus) {
      field.focus({ preventScroll: true });
      field.scrollIntoView({ block: "nearest" });
    }
    throw error;
  }
}
