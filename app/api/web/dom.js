// The page's building blocks. Everything becomes a text node, so users' text is never read as HTML.

/** `h("p.note", {hidden: true}, "text", child)`. Null and false children are skipped, and arrays are flattened. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const properties = children[0]?.constructor === Object ? children.shift() : {};
  fill(element, children);
  for (const [name, value] of Object.entries(properties)) {
    if (name in element && name !== "list") element[name] = value;
    else element.setAttribute(name, value);
  }
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return element;
}

export const card = (title, ...children) => h("section.card", { "aria-label": title }, h("h2", title), children);
export const heading = (title, ...facts) => h("header.heading", h("h1", title), h("p.muted", facts));
export const waiting = (text) => h("p.waiting", { role: "status" }, text);
export const failure = (error) => h("p.notice.error", { role: "alert" }, error.message);
export const warnings = (notices) => (notices ?? []).map((notice) => h("p.notice", notice.detail));
export const button = (text, onclick, style = "") => h(`button${style}`, { type: "button", onclick }, text);

let fields = 0;

export function field(label, control, beside) {
  control.id = `field-${++fields}`;
  return h("div.field", h("div.label", h("label", { htmlFor: control.id }, label), beside), control);
}

/** `choices` are values, or `[value, text]` pairs. */
export function select(choices, value) {
  const options = choices.map((choice) => (Array.isArray(choice) ? choice : [choice, choice]));
  const control = h("select", options.map(([value, text]) => h("option", { value }, text)));
  if (value != null) control.value = value;
  return control;
}

/** A form whose `action` reports into `outlet`, and cannot be started twice. */
export function form(outlet, action, ...children) {
  const element = h("form", children);
  element.onsubmit = async (event) => {
    event.preventDefault();
    if (element.ariaBusy === "true") return;
    element.ariaBusy = "true";
    await attempt(outlet, null, action);
    element.ariaBusy = "false";
  };
  return element;
}

const latest = new WeakMap();

/** Shows `text` in `outlet` while `work` runs, then what it returns or why it failed. The latest attempt wins. */
export async function attempt(outlet, text, work) {
  const turn = Symbol();
  latest.set(outlet, turn);
  if (text) fill(outlet, waiting(text));
  let content;
  try {
    content = await work();
  } catch (error) {
    if (!error.code) console.error(error); // a fault of the page, and no refusal by the server
    content = failure(error);
  }
  if (latest.get(outlet) === turn) fill(outlet, content);
}

/** An element that fills itself. */
export function later(text, work) {
  const outlet = h("div.stack");
  attempt(outlet, text, work);
  return outlet;
}

/** `numeric` tells which columns are set to the right. A row's first cell is its heading. */
export function table(label, headings, rows, numeric = () => false) {
  const cell = (tag, content, place) => h(numeric(place) ? `${tag}.number` : tag, content);
  return h(
    "div.scroll",
    { tabIndex: 0, role: "group", "aria-label": label },
    h(
      "table",
      h("thead", h("tr", headings.map((text, place) => cell("th", text, place)))),
      h("tbody", rows.map((row) => h("tr", row.map((content, place) => cell(place ? "td" : "th", content, place))))),
    ),
  );
}

export function picture(blob, alt) {
  const image = h("img.plot", { alt, src: URL.createObjectURL(blob) });
  return image.decode().then(() => image).finally(() => URL.revokeObjectURL(image.src));
}

export function save(blob, name) {
  const link = h("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** A modal form. Resolves to whether it was submitted. */
export function dialog(title, action, ...children) {
  return new Promise((resolve) => {
    const box = h("dialog", { "aria-label": title });
    const submit = (event) => {
      event.preventDefault();
      box.close("yes");
    };
    const buttons = h("div.row", h("button.primary", action), button("Cancel", () => box.close()));
    box.onclose = () => {
      box.remove();
      resolve(box.returnValue === "yes");
    };
    document.body.append(fill(box, h("form", { onsubmit: submit }, h("h2", title), children, buttons)));
    box.showModal();
  });
}
