// The error and progress banners, which have a fixed position in the viewport.

import { $ } from "./dom.js";

function showError(message) {
  $("#error span").textContent = message;
  $("#error").hidden = !message;
}

$("#error button").addEventListener("click", () => showError(""));

export function reportError(error) {
  if (error.name !== "AbortError") showError(error.message);
}

// Wraps an event handler, and shows its errors in the banner.
export const withErrorReporting = (action) => async (...args) => {
  showError("");
  try {
    await action(...args);
  } catch (error) {
    reportError(error);
  }
};

export function showProgress({ text, completed, total }, cancel) {
  const bar = $("#status progress");
  if (total) bar.value = completed / total;
  else bar.removeAttribute("value");
  $("#status span").textContent = text;
  $("#status button").onclick = cancel;
  $("#status").hidden = false;
}

export function hideProgress() {
  $("#status").hidden = true;
}
