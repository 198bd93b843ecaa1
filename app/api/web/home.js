// The first view: drop a file, or pick an example.

import { blob, path, upload } from "./api.js";
import { attempt, button, field, fill, h, heading, select } from "./dom.js";
import { datasets } from "./library.js";
import { setup } from "./setup.js";

const FOUND = ["", "Find out"];
const outlet = h("div");
let reading = {};

export function homeView() {
  if (!outlet.querySelector(".waiting")) fill(outlet);
  const chooser = h("input.unseen", { type: "file" });
  chooser.onchange = () => {
    const [file] = chooser.files;
    chooser.value = "";
    if (file) accept(file.name, () => file);
  };
  return [
    heading("Train a support vector machine", "Bring a table and name the column to predict. Cleaning, scaling and tuning are done for you."),
    h("label.drop", chooser, h("strong", "Drop a file here, or choose one"), h("span.muted", "CSV, TSV, Excel, JSON, Parquet, Arrow, LIBSVM or NumPy")),
    outlet,
    readingOptions(),
    h("h2", "Or start from an example"),
    h("div.examples", setup.examples.map(exampleButton)),
  ];
}

function readingOptions() {
  const controls = {
    header: ["First row", select([FOUND, ["true", "Names the columns"], ["false", "Is data"]])],
    separator: ["Separator", select([FOUND, [",", "Comma"], [";", "Semicolon"], ["tab", "Tab"], ["|", "Bar"], [" ", "Space"]])],
    decimal: ["Decimal mark", select([FOUND, [".", "Point"], [",", "Comma"]])],
    day_first: ["01/02/2024 means", select([FOUND, ["true", "1 February"], ["false", "2 January"]])],
    sheet: ["Excel sheet", h("input", { placeholder: "The largest" })],
  };
  reading = {};
  const fields = Object.entries(controls).map(([option, [label, control]]) => {
    control.oninput = () => (control.value ? (reading[option] = control.value) : delete reading[option]);
    return field(label, control);
  });
  return h("details", h("summary", "Reading options, for a file that leaves a doubt"), h("div.row", fields));
}

export function accept(name, getFile, options = reading) {
  return attempt(outlet, `Uploading ${name}…`, async () => {
    const dataset = await upload(await getFile(), options);
    reading = {};
    await datasets.load();
    location.hash = path`#/datasets/${dataset.id}`;
  });
}

function exampleButton(example) {
  const name = `${example.name}.csv`;
  const getFile = async () => new File([await blob(path`static/examples/${name}`)], name);
  return button([h("strong", example.name), h("span.muted", example.about)], () => accept(name, getFile, {}), ".example");
}
