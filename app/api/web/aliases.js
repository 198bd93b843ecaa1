// A model's versions, and the aliases that point to them.

import { call, get, path } from "./api.js";
import { attempt, button, card, field, form, h, table } from "./dom.js";
import { when } from "./format.js";

const MOST_VERSIONS = 50;

export function aliasCard(model) {
  const [list, outlet] = [h("div"), h("div")];
  const alias = h("input", { value: "production", required: true, pattern: "[A-Za-z][\\w.\\-]*", title: "A letter, then letters, digits, dots and dashes" });
  let held = new Map();

  async function versions() {
    const [{ aliases }, page] = await Promise.all([get(path`v1/models/${model.name}/aliases`), get(path`v1/models/${model.name}/versions?limit=${MOST_VERSIONS}`)]);
    held = new Map(Object.entries(aliases));
    const rows = page.items.map(({ ref, version, created_at }) => [
      version === model.version ? h("strong", `Version ${version}`) : h("a", { href: path`#/models/${ref}` }, `Version ${version}`),
      [...held].filter(([, holder]) => holder === version).map(([name]) => h("span.chip.alias", name)),
      when(created_at),
    ]);
    return table("Versions", ["Version", "Aliases", "Made"], rows);
  }

  // The expected version makes the server refuse a move that would undo someone else's.
  async function move(method, address, request) {
    const moved = await call(method, address, request).finally(() => attempt(list, null, versions));
    const undo = () => attempt(outlet, null, () => move("POST", path`v1/models/${model.name}/aliases/${moved.alias}/rollback`, { expected_version: moved.version }));
    const undoable = moved.previous_version && moved.previous_version !== moved.version;
    return h("p.notice.done", { role: "status" }, `${moved.name}@${moved.alias} is now version ${moved.version}. `, Boolean(undoable) && button("Undo", undo, ".quiet"));
  }

  const point = () => move("PUT", path`v1/models/${model.name}/aliases/${alias.value}`, { version: model.version, expected_version: held.get(alias.value) ?? 0 });
  attempt(list, "Loading…", versions);
  return card(
    "Versions and aliases",
    list,
    form(outlet, point, h("div.row", field("Alias", alias), h("button", `Point it at version ${model.version}`))),
    h("p.muted", "Callers who give the plain name get “production” once it exists, and until then the newest version."),
    outlet,
  );
}
