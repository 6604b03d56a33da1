// One job on the server: its ID, the requests to it, and what the page last read from it.

import { post, read, request } from "./server.js";

const JOBS_URL = "/page/jobs";

export class RemoteJob {
  result = null; // the `version` and `content` of the latest result that was read
  progress = null; // set from a request until the job is idle
  #requests = Promise.resolve();
  #pendingRequestCount = 0;
  #abortController = new AbortController();

  // `id` is null until the server has received the upload.
  constructor(id = null) {
    this.id = id;
  }

  get url() {
    return `${JOBS_URL}/${encodeURIComponent(this.id)}`;
  }

  get isSending() {
    return this.#pendingRequestCount > 0;
  }

  create(jobType, body) {
    return this.#enqueueRequest(async (signal) => (this.id = await post(`${JOBS_URL}/${jobType}`, body, signal)));
  }

  // Does nothing if the upload failed.
  sendAction(action, body) {
    return this.#enqueueRequest((signal) => this.id && post(`${this.url}/${action}`, body, signal));
  }

  abortRequests() {
    this.#abortController.abort();
    this.#abortController = new AbortController();
  }

  cancel() {
    this.abortRequests();
    return this.sendAction("cancel");
  }

  // Returns `progress`, `error` and `version`, once the job is idle or after a short timeout.
  fetchState() {
    return read(this.url);
  }

  delete() {
    this.abortRequests();
    return request(this.url, { method: "DELETE" });
  }

  // Sends one request at a time, so that the server receives them in the user's order.
  #enqueueRequest(send) {
    const { signal } = this.#abortController;
    this.#pendingRequestCount++;
    const response = this.#requests.then(() => send(signal)).finally(() => this.#pendingRequestCount--);
    this.#requests = response.catch(() => {}); // The caller handles the error.
    return response;
  }
}
