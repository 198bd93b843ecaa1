// Starts the page, and shows the view that the address names.

import { askForKey, hasKey } from "./api.js";
import { datasetView } from "./dataset.js";
import { attempt } from "./dom.js";
import { accept, homeView } from "./home.js";
import { jobView } from "./job.js";
import { datasets, markCurrent, models } from "./library.js";
import { modelView } from "./model.js";
import { setup } from "./setup.js";

const VIEWS = new Map([["datasets", datasetView], ["jobs", jobView], ["models", modelView]]);
const [view, menu, changeKey, skip] = ["view", "menu", "change-key", "skip"].map((id) => document.getElementById(id));

async function show() {
  const [, subject, id] = location.hash.split("/");
  menu.ariaExpanded = "false";
  markCurrent();
  await attempt(view, "Loading…", () => (VIEWS.has(subject) && id ? VIEWS.get(subject)(decodeURIComponent(id)) : homeView()));
  document.title = [view.querySelector("h1")?.textContent, "svmd"].filter(Boolean).join(" · ");
}

const load = () => Promise.all([models.load(), datasets.load()]).then(show);

skip.onclick = () => view.focus();
menu.onclick = () => (menu.ariaExpanded = String(menu.ariaExpanded !== "true"));
changeKey.hidden = !setup.needs_key;
changeKey.onclick = async () => (await askForKey("It is kept until you close this tab.")) && load();
addEventListener("hashchange", () => {
  scrollTo(0, 0);
  view.focus({ preventScroll: true });
  show();
});

// A file may be dropped anywhere.
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  document.body.classList.add("dragging");
});
addEventListener("dragleave", () => document.body.classList.remove("dragging"));
addEventListener("drop", (event) => {
  document.body.classList.remove("dragging");
  const [file] = event.dataTransfer.files;
  if (!file || event.target.type === "file") return;
  event.preventDefault();
  location.hash = "#/";
  accept(file.name, () => file);
});

if (setup.needs_key && !hasKey()) await askForKey();
load();
