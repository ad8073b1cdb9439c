// Elements, dialogs and messages. Text only ever becomes a text node.

const SHAPES = new Set(["svg", "image", "circle", "rect", "line", "polyline", "text", "g", "title"]);

export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = SHAPES.has(name)
    ? document.createElementNS("http://www.w3.org/2000/svg", name)
    : document.createElement(name);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value === true) element.setAttribute(key, "");
    else if (value !== false && value != null) element.setAttribute(key, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(9).filter((child) => child != null && child !== false));
  return element;
}

export const number = (value) => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const percent = (share) => (share > 0.99 ? ">99%" : share < 0.01 ? "<1%" : `${Math.round(100 * share)}%`);

// With a `key`, pressing that does what the button does.
export function button(label, onclick, { kind, key, ...rest } = {}) {
  const hint = key && h("kbd", { "aria-hidden": "true" }, key);
  // After a click with the mouse, Enter must not press this button again.
  const onmousedown = key && ((event) => event.preventDefault());
  const attributes = { type: "button", onclick, onmousedown, "aria-keyshortcuts": key, ...rest };
  return h(kind ? `button.${kind}` : "button", attributes, h("span", null, label), hint);
}

export const link = (label, href, kind) => h(kind ? `a.button.${kind}` : "a.button", { href }, label);
export const field = (label, input) => h("label.field", null, label, input);
export const problem = (text) => h("p.problem", { role: "alert" }, text);

export function emptyState(title, text, ...actions) {
  return h("div.card.empty", null, h("h1", null, title), h("p.soft", null, text), h("div.row", null, actions));
}

export function pager(page, pages, go) {
  if (pages < 2) return null;
  return h("div.row", null,
    button("Previous", () => go(page - 1), { disabled: page === 0 }),
    h("span.soft", null, `Page ${page + 1} of ${number(pages)}`),
    button("Next", () => go(page + 1), { disabled: page + 1 >= pages }));
}

let fading;
export function toast(text, { bad = false, action } = {}) {
  const element = fill(document.getElementById("toast"), h("span", null, text), action);
  element.className = bad ? "bad" : "";
  clearTimeout(fading);
  fading = setTimeout(() => element.contains(document.activeElement) || fill(element), bad ? 15000 : 8000);
}

// It stays open, with the message, if `submit` fails.
export function dialog(title, content, label, submit, { wide = false, danger = false } = {}) {
  const message = h("div");
  const confirm = h(danger ? "button.danger" : "button.primary", null, label);
  const onsubmit = async (event) => {
    event.preventDefault();
    confirm.disabled = true;
    try {
      await submit();
      box.close();
    } catch (error) {
      fill(message, problem(error.message));
    }
    confirm.disabled = false;
  };
  const actions = h("div.row", null, confirm, button("Cancel", () => box.close()));
  const box = h(wide ? "dialog.wide" : "dialog", { "aria-label": title, onclose: () => box.remove() },
    h("form.stack", { onsubmit }, h("h2", null, title), content, message, actions));
  document.body.append(box);
  box.showModal();
}
