// The page's state: the job whose result is shown, and the running job that will replace it.
// Handlers change only these two; `#render` derives the URL, the progress banner and the options.

import { $ } from "/views/dom.js";
import { hideProgress, reportError, showProgress, withErrorReporting } from "/views/messages.js";
import { RemoteJob } from "./remote_job.js";
import { download, read } from "./server.js";

const VERSION_CONFLICT = 409; // The job has a newer result than the requested one.

const getJobIdFromUrl = () => new URLSearchParams(location.search).get("job");
const getPageUrl = (jobId) => location.pathname + (jobId ? `?job=${encodeURIComponent(jobId)}` : "");

export class PageJobs {
  shown = null;
  running = null;
  #pollers = new WeakMap(); // by job, the token of the only `#trackJob` call that may poll it

  // `view.showResult(content, source, isNew)` displays the JSON at `view.resultPath`, and
  // `view.clearResult()` removes it. `view.showOptions(content)` sets the controls to its options.
  constructor(view) {
    this.view = view;
    $("#delete").onclick = withErrorReporting(() => this.#deleteShown());
    addEventListener("popstate", withErrorReporting(() => this.resumeFromUrl()));
    addEventListener("beforeunload", (event) => this.jobs.some((job) => job.isSending) && event.preventDefault());
  }

  get jobs() {
    return [this.running, this.shown].filter(Boolean);
  }

  // An upload that is being sent has no URL to return to, so it takes precedence over the history.
  get #isUploading() {
    return this.running?.id === null;
  }

  async resumeFromUrl() {
    if (this.#isUploading) return;
    const jobId = getJobIdFromUrl();
    this.running = jobId && jobId !== this.shown?.id ? new RemoteJob(jobId) : null;
    if (this.running) return this.#trackJob(this.running);
    if (!jobId) this.#clearShown();
    this.#render();
  }

  // The shown result stays until the upload has its own.
  startUpload(jobType, body) {
    if (this.#isUploading) this.running.abortRequests();
    const job = (this.running = new RemoteJob());
    return this.#trackJob(job, job.create(jobType, body).then((jobId) => history.pushState(null, "", getPageUrl(jobId))));
  }

  updateShown(action, body) {
    return this.#trackJob(this.shown, this.shown.sendAction(action, body));
  }

  // An option has one control, so it applies to both jobs.
  setOption(action, body) {
    return Promise.all(this.jobs.map((job) => this.#trackJob(job, job.sendAction(action, body))));
  }

  // The browser's Back button restores the result.
  hideShown() {
    if (this.shown && this.shown.id === getJobIdFromUrl()) history.pushState(null, "", getPageUrl(null));
    this.#clearShown();
    this.#render();
  }

  #clearShown() {
    this.shown = null;
    this.view.clearResult();
  }

  async #deleteShown() {
    const job = this.shown;
    this.#pollers.delete(job);
    job.progress = null;
    try {
      await job.delete();
      if (this.shown === job) this.#clearShown();
    } finally {
      this.#render();
    }
  }

  // Waits for `request`, if any, and then shows the job's results until it is idle.
  async #trackJob(job, request) {
    const token = Symbol();
    this.#pollers.set(job, token);
    const isCurrent = () => this.#pollers.get(job) === token && this.jobs.includes(job);
    job.progress ??= { text: request ? "Sending" : "Loading" };
    this.#render();
    // After a rejected request, the job may still have earlier tasks.
    const isAccepted = await request?.then(() => true, reportError);
    let isUnreachable = false;
    try {
      if (job.id) await this.#pollJob(job, isCurrent, isAccepted);
    } catch (error) {
      isUnreachable = Boolean(error.isNetworkError); // The job may outlive this, so its URL stays.
      if (isCurrent()) throw error;
    } finally {
      if (isCurrent()) {
        job.progress = null;
        if (this.running === job && !isUnreachable) this.running = null;
        this.#render();
      }
    }
  }

  // `hasStartedTask` is false if the job's error may be from an earlier visit.
  async #pollJob(job, isCurrent, hasStartedTask) {
    while (isCurrent()) {
      const { progress, error, version } = await job.fetchState();
      if (!isCurrent()) return;
      job.progress = progress ?? job.progress;
      hasStartedTask ||= Boolean(progress);
      this.#render();
      try {
        if (version && version !== job.result?.version) await this.#showResult(job, version, isCurrent);
      } catch (failure) {
        if (failure.status === VERSION_CONFLICT) continue;
        throw failure;
      }
      if (progress) continue;
      if (!version) await job.delete();
      if (error && (hasStartedTask || !version)) throw new Error(error);
      return;
    }
  }

  async #showResult(job, version, isCurrent) {
    const baseUrl = `${job.url}/${version}`;
    const content = await read(`${baseUrl}/${this.view.resultPath}`);
    if (!isCurrent()) return;
    const isNew = this.running === job;
    if (isNew) [this.shown, this.running] = [job, null];
    const result = (job.result = { version, content });
    const throwIfSuperseded = () => {
      if (this.shown?.result !== result) throw new DOMException("Another result is shown", "AbortError");
    };
    const bindToResult = (fetcher) => (path) => fetcher(`${baseUrl}/${path}`).finally(throwIfSuperseded);
    await this.view.showResult(content, { read: bindToResult(read), download: bindToResult(download) }, isNew);
  }

  #render() {
    if (!this.#isUploading) {
      const jobId = this.jobs[0]?.id ?? null;
      if (jobId !== getJobIdFromUrl()) history.replaceState(history.state, "", getPageUrl(jobId));
    }
    const busyJob = this.jobs.find((job) => job.progress);
    if (busyJob) return showProgress(busyJob.progress, withErrorReporting(() => this.#trackJob(busyJob, busyJob.cancel())));
    hideProgress();
    if (this.shown) this.view.showOptions(this.shown.result.content);
  }
}
