// Collects uploads from a file chooser, from drag and drop, or from the example button.

import { withErrorReporting } from "/views/messages.js";
import { download } from "./server.js";

// Predictors' intermediate files, which can take gigabytes and which scoring never reads.
const IGNORED_FILES = /^\.|\.(a3m|ffdata|hhr|m8|pickle|pkl|png|pt|sto)$/i;

// Calls `onFiles(files)`, and returns it wrapped in the check of the form's limits.
// A file from a directory has a `path`, which starts with the directory's name.
export function acceptFiles(form, exampleButton, exampleName, onFiles) {
  const input = form.querySelector("[type=file]");
  const { maxBytes, maxFiles = 1 } = form.dataset;
  const validateAndSubmit = async (files) => {
    if (!files.length) throw new Error("The directory contains no readable files");
    if (files.reduce((total, file) => total + file.size, 0) > Number(maxBytes)) {
      throw new Error(`The upload is over the limit of ${maxBytes / 1e6} MB`);
    }
    if (files.length > Number(maxFiles)) {
      throw new Error(input.multiple ? `That is over the limit of ${maxFiles} files` : "Drop one file at a time");
    }
    await onFiles(files);
  };
  bindFileChooser(input, validateAndSubmit);
  for (const eventType of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(eventType, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      form.classList.toggle("dragging", eventType === "dragover");
      if (eventType === "drop") withErrorReporting(async () => validateAndSubmit(await readDroppedFiles(event.dataTransfer)))();
    });
  }
  exampleButton.onclick = withErrorReporting(async () => {
    const { blob, name } = await download(`/api/examples/${exampleName}`);
    await validateAndSubmit([new File([blob], name)]);
  });
  return validateAndSubmit;
}

// `button` opens the chooser of a hidden `input`.
export function bindFileChooser(input, onFiles, button) {
  if (button) button.onclick = () => input.click();
  input.onchange = withErrorReporting(async () => {
    const files = [...input.files];
    input.value = ""; // so that selecting the same file fires `change` again
    if (files.length) await onFiles(input.webkitdirectory ? filterDirectoryFiles(files) : files);
  });
}

function filterDirectoryFiles(files) {
  return files
    .map((file) => Object.assign(file, { path: file.webkitRelativePath }))
    .filter(({ path }) => !path.split("/").slice(1).some((name) => IGNORED_FILES.test(name)));
}

async function readDroppedFiles(transfer) {
  // `transfer.items` is valid only until the first `await`.
  const pending = [...transfer.items]
    .filter((item) => item.kind === "file")
    .map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? readDirectory(entry) : [item.getAsFile()];
    });
  return (await Promise.all(pending)).flat();
}

async function readDirectory(directory) {
  const reader = directory.createReader();
  const entries = [];
  for (let batch; (batch = await new Promise((...callbacks) => reader.readEntries(...callbacks))).length; ) entries.push(...batch);
  const included = entries.filter((entry) => !IGNORED_FILES.test(entry.name));
  const files = included.map(async (entry) =>
    entry.isDirectory
      ? readDirectory(entry)
      : Object.assign(await new Promise((...callbacks) => entry.file(...callbacks)), { path: entry.fullPath.slice(1) }),
  );
  return (await Promise.all(files)).flat();
}
