// The public HTTP API. A refusal is thrown as an Error with the server's `code` and sentence.

import { dialog, field, h } from "./dom.js";

const KEY = "svmd-key";
let asking = null;

export const refusal = (code, detail) => Object.assign(new Error(detail), { code });
export const hasKey = () => Boolean(sessionStorage.getItem(KEY));

/** A template tag for addresses: path`v1/models/${name}` encodes each value. */
export const path = (pieces, ...values) => String.raw(pieces, ...values.map(encodeURIComponent));

/** The key is kept for this tab only. Requests that meet a 401 together share one dialog. */
export function askForKey(reason = "This server needs a key.") {
  const input = h("input", { type: "password", required: true, autocomplete: "off", pattern: "[ -~]+" });
  asking ??= dialog("API key", "Use this key", h("p.muted", reason), field("Key", input)).then((given) => {
    asking = null;
    if (given) sessionStorage.setItem(KEY, input.value.trim());
    return given;
  });
  return asking;
}

export async function send(method, address, body) {
  const key = sessionStorage.getItem(KEY);
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const content = body === undefined || body instanceof Blob ? body : JSON.stringify(body);
  const reply = await fetch(address, { method, headers, body: content }).catch(() => {
    throw refusal("no_server", "The server does not answer. Check that it is running, then try again.");
  });
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({ code: "unexpected_reply", detail: `The server answered ${reply.status}.` }));
  if (reply.status === 401 && (key !== sessionStorage.getItem(KEY) || (await askForKey(key ? problem.detail : undefined)))) {
    return send(method, address, body);
  }
  throw refusal(problem.code, problem.detail);
}

export async function call(method, address, body) {
  const text = await (await send(method, address, body)).text();
  return text ? JSON.parse(text, keepLongIntegers) : null;
}

export const get = (address) => call("GET", address);
export const blob = async (address) => (await send("GET", address)).blob();
export const upload = (file, reading) => call("POST", `v1/datasets?${new URLSearchParams({ ...reading, name: file.name.slice(0, 255) })}`, file);

// A label or an id past 2^53 would be rounded as a JavaScript number.
function keepLongIntegers(_, value, { source } = {}) {
  return typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(source) ? source : value;
}
