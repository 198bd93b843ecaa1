// The side bar: the server's models and datasets.

import { get, path } from "./api.js";
import { attempt, button, h } from "./dom.js";
import { count } from "./format.js";

export const SCRATCH = "(playground)"; // the model whose versions live only until they are drawn
const PAGE = 25;

class Shelf {
  items = [];
  cursor = null;

  constructor(subject, title, ifEmpty, entry) {
    Object.assign(this, { subject, ifEmpty, entry, outlet: h("div") });
    document.getElementById("library").append(h("h2", title), this.outlet);
  }

  async load(more = false) {
    const work = async () => {
      const page = await get(`v1/${this.subject}?limit=${PAGE}` + (more ? path`&cursor=${this.cursor}` : ""));
      this.items = more ? [...this.items, ...page.items] : page.items;
      this.cursor = page.next_cursor;
      const links = this.items.filter((item) => item.name !== SCRATCH).map(this.entry).map(([id, name, about]) => {
        return h("li", h("a", { href: path`#/${this.subject}/${id}`, title: name }, h("span", name), h("small", about)));
      });
      return [links.length ? h("ul", links) : h("p.muted", this.ifEmpty), this.cursor && button("Show more", () => this.load(true), ".quiet")];
    };
    await attempt(this.outlet, this.outlet.hasChildNodes() ? null : "Loading…", work);
    markCurrent();
  }
}

document.getElementById("library").append(h("a.button", { href: "#/" }, "+ New dataset"));

export const models = new Shelf("models", "Models", "None trained yet.", (model) => {
  return [`${model.name}@latest`, model.name, `${model.task}, ${count(model.versions, "version")}`];
});
export const datasets = new Shelf("datasets", "Datasets", "None uploaded yet.", (dataset) => {
  return [dataset.id, dataset.name, `${count(dataset.rows, "row")}, ${count(dataset.columns.length, "column")}`];
});

export function markCurrent() {
  const withoutVersion = (hash) => hash.split(/%40|@/)[0];
  for (const link of document.querySelectorAll("#library li a")) {
    link.ariaCurrent = withoutVersion(link.hash) === withoutVersion(location.hash) ? "page" : null;
  }
}
