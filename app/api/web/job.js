// Following a job, with a progress bar and a way to cancel it.

import { call, get, path, refusal } from "./api.js";
import { attempt, button, card, fill, h, heading, later } from "./dom.js";
import { when } from "./format.js";
import { models } from "./library.js";

const POLL_SECONDS = 0.3;

export const hasEnded = (job) => job.state !== "queued" && job.state !== "running";

/** Shows the job's progress in `outlet`. Resolves to the job once it has succeeded. */
export async function follow(job, outlet) {
  const bar = h("progress", { max: 1, "aria-label": "Progress" });
  const [state, trouble] = [h("span.muted"), h("div")];
  const cancel = () => attempt(trouble, null, async () => void (await call("POST", path`v1/jobs/${job.id}/cancel`)));
  fill(outlet, h("div.progress", bar, state, button("Cancel", cancel)), trouble);
  while (!hasEnded(job)) {
    if (job.state === "running") bar.value = job.progress;
    state.textContent = job.state === "running" ? `${Math.round(100 * job.progress)}%` : "Waiting for a worker";
    job = await get(path`v1/jobs/${job.id}?wait=${POLL_SECONDS}`);
  }
  if (job.state === "succeeded") return job;
  throw job.state === "failed" ? refusal(job.error.code, job.error.detail) : refusal("cancelled", "The job was cancelled.");
}

/** It has an address of its own, so that a reload goes on watching. */
export async function jobView(id) {
  const job = await get(path`v1/jobs/${id}`);
  const address = location.hash;
  const progress = h("div.stack");
  const outcome = later(null, async () => {
    const { model } = await follow(job, progress).finally(() => fill(progress));
    await models.load();
    if (location.hash === address) location.replace(path`#/models/${model}`);
  });
  return [
    heading(`Training ${job.name}`, `Queued ${when(job.created_at)}. The job goes on if you leave this page.`),
    card("Search, validation and fit", progress, outcome),
    h("div.row", button("← Back", () => history.back(), ".quiet")),
  ];
}
