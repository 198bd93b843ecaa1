// Score a whole dataset, and download the result.

import { blob, call, path, upload } from "./api.js";
import { attempt, button, card, field, fill, form, h, save, select, warnings } from "./dom.js";
import { count, number } from "./format.js";
import { follow } from "./job.js";
import { datasets } from "./library.js";

const MOST_COLUMNS = 200;

export function batchCard(model) {
  const [source, keep, outlet] = [select([]), h("fieldset"), h("div.stack")];
  const chooser = h("input.unseen", { type: "file" });
  source.required = true;

  function listDatasets(chosen) {
    fill(source, datasets.items.map((dataset) => h("option", { value: dataset.id, selected: dataset.id === chosen }, dataset.name)));
    listColumns();
  }

  // Columns that the model does not read are likely to be what tells the rows apart.
  function listColumns() {
    const columns = datasets.items.find((dataset) => dataset.id === source.value)?.columns.slice(0, MOST_COLUMNS) ?? [];
    const unused = new Set(model.inputs.filter((input) => !input.used).map((input) => input.name));
    const boxes = columns.map(({ name }) => h("label.check", h("input", { type: "checkbox", value: name, checked: unused.has(name) }), name));
    fill(keep, h("legend", "Columns to copy into the result"), boxes);
    keep.hidden = !boxes.length;
  }

  async function run() {
    const request = { dataset: source.value, keep: [...keep.querySelectorAll(":checked")].map((box) => box.value) };
    const { id, result } = await follow(await call("POST", path`v1/models/${model.ref}/batch`, request), outlet);
    const trouble = h("div");
    const download = (format) => attempt(trouble, "Downloading…", async () => save(await blob(path`v1/jobs/${id}/result?format=${format}`), `${model.ref}.${format}`));
    return [
      h("p.notice.done", { role: "status" }, `Scored ${count(result.rows - result.errors, "row")}.`),
      result.errors > 0 && h("p.notice", `${number(result.errors)} could not be read. The column “error” says why.`),
      warnings(result.warnings),
      h("div.row", button("Download CSV", () => download("csv"), ".primary"), button("Download Parquet", () => download("parquet"))),
      trouble,
    ];
  }

  source.onchange = listColumns;
  chooser.onchange = () => {
    const [file] = chooser.files;
    chooser.value = "";
    if (!file) return;
    attempt(outlet, `Uploading ${file.name}…`, async () => {
      const dataset = await upload(file);
      await datasets.load();
      listDatasets(dataset.id);
      return warnings(dataset.warnings);
    });
  };
  listDatasets(model.request?.dataset);
  const choice = h("div.row", field("Dataset", source), h("label.button", chooser, "Upload a file"));
  return card("Score a dataset", form(outlet, run, choice, keep, h("div.row", h("button", "Score every row"))), outlet);
}
