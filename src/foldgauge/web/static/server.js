// HTTP requests. Each failure throws an error with a message for the user.

export async function request(url, options) {
  let response;
  try {
    response = await fetch(url, options);
  } catch (error) {
    if (error.name === "AbortError") throw error;
    const message = "The server did not answer. Is foldgauge serve running?";
    throw Object.assign(new Error(message, { cause: error }), { isNetworkError: true });
  }
  if (response.ok) return response;
  const { detail, field } = await response.json().catch(() => ({}));
  const message = detail ?? "Internal error; see the server's log";
  throw Object.assign(new Error(message), { field, status: response.status });
}

export const read = async (url) => (await request(url)).json();

export const post = async (url, body, signal) =>
  (await request(url, { method: "POST", body, signal })).json();

export const postJson = (url, content, signal) =>
  post(url, new Blob([JSON.stringify(content)], { type: "application/json" }), signal);

export async function download(url) {
  const response = await request(url);
  const name = response.headers.get("Content-Disposition").split("''")[1];
  return { blob: await response.blob(), name: decodeURIComponent(name) };
}

// Each field is [name, value], or [name, file, path].
export function createFormData(fields) {
  const body = new FormData();
  for (const field of fields) body.append(...field);
  return body;
}
