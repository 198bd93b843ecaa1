// For two-column data: each change fits a scratch model, draws it, and deletes it again.

import { blob, call, get, path, refusal } from "./api.js";
import { attempt, button, card, field, fill, h, picture, select, waiting } from "./dom.js";
import { count, number } from "./format.js";
import { hasEnded } from "./job.js";
import { SCRATCH } from "./library.js";

const MOST_ROWS_UNASKED = 20_000;
const PATIENCE = 0.5; // seconds after which a fit is given up if the controls have moved on

export function playground(request, rows, keep) {
  const anomaly = request.task === "anomaly";
  const kernel = select(["rbf", "linear", "poly", "sigmoid", "exponential"]);
  const cost = anomaly ? slider("nu", -2, 0, -1) : slider("C", -2, 3, 0);
  const gamma = slider("gamma", -2, 2, 0);
  const outlet = h("div.figure", h("p.muted", "Move a control to fit these rows."));
  const svm = () => ({ kernel: kernel.value, [cost.name]: cost.value(), gamma: kernel.value === "linear" ? undefined : gamma.value() });
  let busy = false;
  let stale = false;

  async function redraw() {
    gamma.input.disabled = kernel.value === "linear";
    stale = true;
    if (busy) return;
    busy = true;
    outlet.ariaBusy = "true";
    if (!outlet.querySelector("img")) fill(outlet, waiting("Fitting…"));
    while (stale) {
      stale = false;
      const unwanted = () => stale || !outlet.isConnected;
      await attempt(outlet, null, async () => (await sketch({ ...request, svm: svm(), validation: "none" }, unwanted)) ?? [...outlet.children]);
    }
    busy = false;
    outlet.ariaBusy = "false";
  }

  kernel.onchange = redraw;
  for (const { input } of [cost, gamma]) input.addEventListener("input", redraw);
  if (rows <= MOST_ROWS_UNASKED) redraw();
  const hint = anomaly ? "A larger nu leaves more rows outside." : "A larger C forgives fewer errors.";
  const controls = h(
    "div.stack",
    field("Kernel", kernel),
    cost.field,
    gamma.field,
    h("p.muted", `${hint} A larger gamma lets the boundary bend more.`),
    button("Train with these", () => keep(svm())),
  );
  return card("Playground", h("div.playground", controls, outlet));
}

/** A slider over powers of ten. */
function slider(name, min, max, start) {
  const input = h("input", { type: "range", min, max, step: 0.1, value: start });
  const shown = h("span.muted");
  const value = () => Number((10 ** input.valueAsNumber).toPrecision(2));
  const show = () => (shown.textContent = input.ariaValueText = number(value()));
  input.addEventListener("input", show);
  show();
  return { name, input, value, field: field(name, input, shown) };
}

async function sketch(request, unwanted) {
  let job = await call("POST", path`v1/models/${SCRATCH}/train?wait=${PATIENCE}`, request);
  while (!hasEnded(job)) {
    job = await (unwanted() ? call("POST", path`v1/jobs/${job.id}/cancel`) : get(path`v1/jobs/${job.id}?wait=${PATIENCE}`));
  }
  try {
    if (job.state === "cancelled") return null;
    if (job.state === "failed") throw refusal(job.error.code, job.error.detail);
    const [model, plot] = await Promise.all([get(path`v1/models/${job.model}`), blob(path`v1/models/${job.model}/plots/boundary`)]);
    const caption = `${count(model.fit.support_vectors, "support vector")} of ${count(model.fit.rows, "row")}`;
    return [await picture(plot, `The boundary, with ${caption}`), h("p.muted", { role: "status" }, caption)];
  } finally {
    if (job.model) await call("DELETE", path`v1/models/${job.model}`);
    await call("DELETE", path`v1/jobs/${job.id}`);
  }
}
