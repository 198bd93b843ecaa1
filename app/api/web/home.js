// The first view: drop a file, or pick an example.

import { blob, path, upload } from "./api.js";
import { attempt, button, fill, h, heading } from "./dom.js";
import { datasets } from "./library.js";
import { setup } from "./setup.js";

const outlet = h("div");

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
    h("h2", "Or start from an example"),
    h("div.examples", setup.examples.map(exampleButton)),
  ];
}

export function accept(name, getFile) {
  return attempt(outlet, `Uploading ${name}…`, async () => {
    const dataset = await upload(await getFile());
    await datasets.load();
    location.hash = path`#/datasets/${dataset.id}`;
  });
}

function exampleButton(example) {
  const name = `${example.name}.csv`;
  const getFile = async () => new File([await blob(path`static/examples/${name}`)], name);
  return button([h("strong", example.name), h("span.muted", example.about)], () => accept(name, getFile), ".example");
}
