// A dataset: its profile, and the form that trains on it.

import { call, get, path } from "./api.js";
import { attempt, button, card, dialog, field, fill, form, h, heading, select, table, warnings } from "./dom.js";
import { count, number, typed, when } from "./format.js";
import { datasets } from "./library.js";
import { playground } from "./playground.js";
import { setup } from "./setup.js";

const NO_TARGET = "";
const MOST_COLUMNS = 200;

export async function datasetView(id) {
  const dataset = await get(path`v1/datasets/${id}`);
  const shown = dataset.columns.slice(0, MOST_COLUMNS);
  const facts = [count(dataset.rows, "row"), count(dataset.columns.length, "column"), dataset.reading.format, when(dataset.created_at)];
  const firstRows = dataset.preview.map((row, place) => [place + 1, ...shown.map((column) => typed(row[column.name]))]);
  return [
    heading(dataset.name, facts.join(" · ")),
    warnings(dataset.warnings),
    training(dataset),
    card(
      "Columns",
      table("Profile", ["Name", "Type", "Missing", "Distinct", "Values"], shown.map(profileRow), (place) => place === 2 || place === 3),
      shown.length < dataset.columns.length && h("p.muted", `The first ${MOST_COLUMNS} are shown.`),
    ),
    card("First rows", table("Preview", ["Row", ...shown.map((column) => column.name)], firstRows, (place) => shown[place - 1]?.type === "number")),
    removal(dataset),
  ];
}

function profileRow(column) {
  const end = column.type === "number" ? (value) => (Number.isInteger(value) ? typed(value) : number(value)) : typed;
  let values = column.top.slice(0, 4).map((entry) => h("span.chip", typed(entry.value), h("small", number(entry.count))));
  if (column.min != null) values = `${end(column.min)} to ${end(column.max)}`;
  if (column.width) values = `${number(column.width)} in each row`;
  return [column.name, h("span.muted", column.type), number(column.missing), number(column.distinct), values];
}

function training(dataset) {
  const names = dataset.columns.filter((column) => column.type !== "vector").map((column) => column.name);
  const example = setup.examples.find((each) => `${each.name}.csv` === dataset.name && (!each.target || names.includes(each.target)));
  const target = select([...names, [NO_TARGET, "Nothing: detect anomalies"]], example ? (example.target ?? NO_TARGET) : names.at(-1));
  const stem = dataset.name.replace(/\.\w+$/, "").replace(/[/@]/g, "-").replace(/^[. ]+/, "").slice(0, 128);
  const name = h("input", { value: stem, required: true, maxLength: 128, pattern: "[^ .\\/@][^\\/@]*", title: "Any text with no / or @" });
  const task = select([["", "Judge from the target"], "classification", "regression"]);
  const kernel = select([["", "Choose for me"], "rbf", "linear", "poly", "sigmoid", "exponential"]);
  const seconds = h("input", { type: "number", min: 1, step: "any", placeholder: "None" });
  const ignored = dataset.columns.slice(0, MOST_COLUMNS).map((column) => h("input", { type: "checkbox", value: column.name }));
  const [outlet, sketch] = [h("div"), h("div")];

  function basis() {
    const ignore = ignored.filter((box) => box.checked && box.value !== target.value).map((box) => box.value);
    const aim = target.value === NO_TARGET ? { task: "anomaly" } : { target: target.value, task: task.value || undefined };
    return { dataset: dataset.id, ignore, ...aim };
  }

  async function start(svm) {
    const request = { ...basis(), svm, time_limit: seconds.valueAsNumber || undefined };
    const job = await call("POST", path`v1/models/${name.value.trim()}/train`, request);
    location.hash = path`#/jobs/${job.id}`;
  }

  function offerPlayground() {
    const request = basis();
    const inputs = dataset.columns.filter((column) => column.name !== request.target && !request.ignore.includes(column.name));
    const suits = inputs.length === 2 && inputs.every((column) => column.type === "number");
    const keep = (svm) => name.reportValidity() && attempt(outlet, "Starting…", () => start(svm));
    task.disabled = target.value === NO_TARGET;
    fill(sketch, suits && playground(request, dataset.rows, keep));
  }

  for (const control of [target, task, ...ignored]) control.onchange = offerPlayground;
  offerPlayground();
  const controls = form(
    outlet,
    () => start(kernel.value ? { kernel: kernel.value } : {}),
    h("div.row", field("Column to predict", target), field("Model name", name), h("button.primary", "Train")),
    h(
      "details",
      h("summary", "More options"),
      h("div.row", field("Task", task), field("Kernel family", kernel), field("Time limit, in seconds", seconds)),
      h("fieldset", h("legend", "Columns to leave out"), ignored.map((box) => h("label.check", box, box.value))),
    ),
  );
  return [card("Train a model", controls, outlet), sketch];
}

function removal(dataset) {
  const outlet = h("div");
  async function remove() {
    if (!(await dialog("Delete this dataset?", "Delete", h("p", `${dataset.name} is removed for good. Its models stay.`)))) return;
    await call("DELETE", path`v1/datasets/${dataset.id}`);
    await datasets.load();
    location.hash = "#/";
  }
  return [h("div.row", button("Delete dataset", () => attempt(outlet, null, remove), ".danger")), outlet];
}
