// One version of a model: its report and plots, and what can be done with it.

import { aliasCard } from "./aliases.js";
import { blob, call, get, path } from "./api.js";
import { batchCard } from "./batch.js";
import { attempt, button, card, dialog, field, form, h, heading, later, picture, save, select, table, warnings } from "./dom.js";
import { count, measure, number, percent, title, typed, when, words } from "./format.js";
import { models } from "./library.js";
import { rowCard } from "./row.js";

const HEADLINES = ["accuracy", "roc_auc", "f1_macro", "r2", "rmse", "mae", "false_alarm_rate"];
const PARAMETERS = ["C", "gamma", "degree", "coef0", "nu", "epsilon"];
const PLOT_ORDER = ["importance", "boundary", "fit", "scores", "confusion", "roc", "calibration", "search"];
const EXPORTS = { svmd: ["Native", "svmd"], libsvm: ["LIBSVM model", "model"], "libsvm-range": ["LIBSVM range", "range"], onnx: ["ONNX", "onnx"] };

export async function modelView(ref) {
  const model = await get(path`v1/models/${ref}`);
  const purpose = model.task === "anomaly" ? "Anomaly detection" : title(model.task) + (model.target ? ` of ${model.target}` : "");
  return [
    heading([model.name, h("span.muted", `@${model.version}`)], `${purpose} · ${when(model.created_at)}`),
    warnings(model.warnings),
    h("div.tiles", tiles(model)),
    h("div.pair", report(model), plots(model)),
    rowCard(model),
    h("div.pair.even", batchCard(model), h("div.stack", aliasCard(model), exportCard(model))),
    removal(model),
  ];
}

function tiles({ validation, fit }) {
  const tile = (name, value, note) => h("div.tile", h("span.muted", name), h("strong", value), h("small.muted", note));
  const metrics = HEADLINES.filter((name) => validation?.metrics[name] != null).map((name) => {
    const baseline = validation.baseline[name];
    return tile(title(name), measure(validation.metrics[name]), baseline == null ? "on held-out rows" : `baseline ${measure(baseline)}`);
  });
  return [metrics, tile("Support vectors", number(fit.support_vectors), fit.rows && `of ${count(fit.rows, "row")}`)];
}

function report(model) {
  const { svm, fit, search, validation, inputs } = model;
  const values = PARAMETERS.filter((name) => svm[name] != null).map((name) => `${name} ${number(svm[name])}`);
  const unused = inputs.filter((input) => !input.used).map((input) => `${input.name} (${words(input.reason ?? "unused")})`);
  const facts = {
    SVM: [svm.type, `${svm.kernel} kernel`, ...values].join(", "),
    Search: search && `the best of ${count(search.trials.length, "trial")}, by ${words(search.metric)}`,
    Fit: fit.method && `${fit.method}, in ${fit.seconds.toFixed(1)} s${fit.converged ? "" : ", not converged"}`,
    Classes: model.classes?.map(typed).join(", "),
    Alarm: model.false_alarm_rate && `a score above ${number(model.threshold)}, set for ${percent(model.false_alarm_rate)} false alarms`,
    Inputs: `${number(inputs.length - unused.length)} of ${count(inputs.length, "column")}`,
    "Left out": unused.join(", "),
    Validation: validation ? `${count(validation.rows, "row")}, ${validation.scheme === "folds" ? `in ${validation.folds} folds` : "held out"}` : "none",
  };
  const list = Object.entries(facts).filter(([, text]) => text).map(([name, text]) => [h("dt", name), h("dd", text)]);
  const metrics = Object.entries(validation?.metrics ?? {}).filter(([, value]) => value != null);
  const rows = metrics.map(([name, value]) => [title(name), ...[value, validation.spread[name], validation.baseline[name]].map(measure)]);
  return card("Report", h("dl", list), rows.length > 0 && table("Metrics", ["Metric", "Value", "±", "Baseline"], rows, (place) => place > 0));
}

function plots(model) {
  const content = later("Loading…", async () => {
    const { kinds } = await get(path`v1/models/${model.ref}/plots`);
    if (!kinds.length) return h("p.muted", "This version keeps no rows to plot.");
    kinds.sort((one, other) => PLOT_ORDER.indexOf(one) - PLOT_ORDER.indexOf(other));
    const outlet = h("div.figure");
    const name = (kind) => (kind === "roc" ? "ROC" : title(kind));
    const tabs = kinds.map((kind) => button(name(kind), () => draw(kind), ".tab"));
    function draw(kind) {
      tabs.forEach((tab, place) => (tab.ariaPressed = String(kinds[place] === kind)));
      attempt(outlet, "Drawing…", async () => picture(await blob(path`v1/models/${model.ref}/plots/${kind}`), `${name(kind)} plot of ${model.ref}`));
    }
    draw(kinds[0]);
    return [h("div.tabs", tabs), outlet];
  });
  return card("Plots", content);
}

function exportCard(model) {
  const format = select(Object.entries(EXPORTS).map(([value, [text]]) => [value, text]));
  const outlet = h("div");
  const download = async () => save(await blob(path`v1/models/${model.ref}/export?format=${format.value}`), `${model.ref}.${EXPORTS[format.value][1]}`);
  return card("Export", form(outlet, download, h("div.row", field("File format", format), h("button", "Export"))), outlet);
}

function removal(model) {
  const outlet = h("div");
  async function remove() {
    if (!(await dialog("Delete this version?", "Delete", h("p", `${model.ref} is removed for good.`)))) return;
    await call("DELETE", path`v1/models/${model.ref}`);
    await models.load();
    location.hash = "#/";
  }
  return [h("div.row", button("Delete version", () => attempt(outlet, null, remove), ".danger")), outlet];
}
