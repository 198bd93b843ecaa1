// Try one row, in a form made from the model's inputs, and see why it is answered so.

import { call, get, path, refusal } from "./api.js";
import { card, field, form, h, later, select, warnings } from "./dom.js";
import { number, percent, typed, words } from "./format.js";
import { datasets } from "./library.js";

const MOST_SHARES = 8;
const MOST_CLASSES = 5;

export function rowCard(model) {
  const content = later("Loading…", async () => {
    const dataset = await trainingData(model);
    const columns = new Map(dataset?.columns.map((column) => [column.name, column]));
    const inputs = model.inputs.filter((input) => input.used);
    const controls = inputs.map((input, place) => control(input, columns.get(input.name), dataset?.preview[0], `values-${place}`));
    const outlet = h("div.stack.answer", { "aria-live": "polite" }, h("p.muted", "The answer and its reasons appear here. An empty field is a missing value."));
    const ask = () => answer(model, Object.fromEntries(inputs.map((input, place) => [input.name, valueOf(input, controls[place].box.value)])));
    const fields = controls.map(({ box, suggestions }, place) => [field(inputs[place].name, box), suggestions]);
    const submit = h("div.row", h("button.primary", model.task === "anomaly" ? "Score" : "Predict"));
    return h("div.pair.even", form(outlet, ask, h("div.fields", fields), submit), outlet);
  });
  return card("Try a row", content);
}

/** Its profile suggests values, if it still exists and the key may see it. */
async function trainingData(model) {
  const id = model.request?.dataset;
  const mayExist = datasets.cursor || datasets.items.some((dataset) => dataset.id === id);
  return id && mayExist ? get(path`v1/datasets/${id}`).catch(() => null) : null;
}

function control(input, column, firstRow, listId) {
  let value = firstRow?.[input.name];
  if (Array.isArray(value) && value.length < column.width) value = null; // The preview cuts long vectors short.
  const placeholder = input.type === "vector" ? "[0.5, 1.2, …]" : input.type;
  if (input.type === "text" || input.type === "vector") return { box: h("textarea", { value: typed(value), rows: 3, placeholder }) };
  const known = input.type === "boolean" ? [true, false] : input.type === "category" ? (column?.top ?? []).map((entry) => entry.value) : [];
  const knowsAll = input.type === "boolean" || (known.length > 0 && known.length === column.distinct);
  if (knowsAll) return { box: select([...known.map(typed), ["", "(missing)"]], typed(value)) };
  const box = h("input", { value: typed(value), placeholder, autocomplete: "off", ...(known.length && { list: listId }) });
  return { box, suggestions: known.length > 0 && h("datalist", { id: listId }, known.map((each) => h("option", { value: typed(each) }))) };
}

/** What is not plainly a number goes as text, for the server to read as it read the training file. */
function valueOf(input, text) {
  if (!text.trim()) return null;
  if (input.type === "number" && String(Number(text)) === text && Number.isFinite(Number(text))) return Number(text);
  if (input.type !== "vector") return text;
  try {
    return JSON.parse(/^\s*[[{]/.test(text) ? text : `[${text}]`);
  } catch {
    throw refusal("bad_vector", `${input.name} takes numbers with commas between them, such as 0.5, 1.2.`);
  }
}

async function answer(model, row) {
  const ask = (action) => call("POST", path`v1/models/${model.ref}/${action}`, { rows: [row] });
  const said = await ask(model.task === "anomaly" ? "score" : "predict");
  return [verdict(model, said), warnings(said.warnings), later("Working out why…", async () => reasons(await ask("explain")))];
}

function verdict(model, said) {
  const headline = (caption, text) => h("p.verdict", h("span.muted", caption), h("strong", text));
  if (model.task === "anomaly") {
    const rarity = said.p_values ? ` ${percent(said.p_values[0])} of normal rows are at least as strange.` : "";
    return [headline("This row is", said.is_anomaly[0] ? "An anomaly" : "Normal"), h("p.muted", `Its score is ${number(said.scores[0])}.${rarity}`)];
  }
  const [prediction] = said.predictions;
  const likeliest = (said.probabilities?.[0] ?? []).map((share, place) => [typed(said.classes[place]), share]).sort((one, other) => other[1] - one[1]);
  return [
    headline(model.target ?? "Prediction", model.task === "regression" ? number(prediction) : typed(prediction)),
    likeliest.length > 0 && h("div.bars", likeliest.slice(0, MOST_CLASSES).map(([name, share]) => bar(name, percent(share), 0, share))),
  ];
}

function reasons(reply) {
  const shares = Object.entries((reply.positions ?? reply.contributions)[0]).filter(([, share]) => share);
  shares.sort((one, other) => Math.abs(other[1]) - Math.abs(one[1]));
  const rest = shares.splice(MOST_SHARES);
  if (rest.length) shares.push([`${number(rest.length)} more`, rest.reduce((sum, [, share]) => sum + share, 0)]);
  const reach = 2 * Math.max(...shares.map(([, share]) => Math.abs(share)));
  const direction = reply.toward ? `speak for ${typed(reply.toward[0])}` : `raise the ${words(reply.output)}`;
  const rounded = (value) => number(Number(value.toPrecision(3)));
  return [
    h("h3", "Why"),
    h("div.bars", shares.map(([name, share]) => bar(name, (share > 0 ? "+" : "−") + rounded(Math.abs(share)), 0.5, 0.5 + share / reach))),
    h("p.muted", `Bars to the right ${direction}. All the bars together move the ${words(reply.output)} from a typical ${rounded(reply.base_values[0])} to ${rounded(reply.outputs[0])}.`),
  ];
}

/** A labelled bar between two points of a track that runs from 0 to 1. */
function bar(name, text, from, to) {
  const mark = h(to < from ? "span.against" : "span");
  Object.assign(mark.style, { left: `${100 * Math.min(from, to)}%`, width: `${100 * Math.abs(to - from)}%` });
  return [h("span", name), h("span.track", mark), h("span.number", text)];
}
