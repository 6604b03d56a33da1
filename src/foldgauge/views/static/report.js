// The standalone report. It embeds the server's responses as gzipped JSON in Base64.

import { $ } from "./dom.js";
import { withErrorReporting } from "./messages.js";
import { openWorkbench } from "./workbench.js";

const resources = JSON.parse($("#resources").textContent);
const toBytes = (text) => Uint8Array.from(text, (character) => character.charCodeAt(0));

async function read(path) {
  const compressed = new Blob([toBytes(atob(resources[path]))]).stream();
  return new Response(compressed.pipeThrough(new DecompressionStream("gzip"))).json();
}

async function download(path) {
  const { name, bytes } = await read(path);
  return { name, blob: new Blob([toBytes(bytes)]) };
}

const isOmitted = (path) => !(path in resources);

withErrorReporting(async () => openWorkbench({ read, download, isOmitted }, await read("ranking")))();
