// The server, and the decisions of this tab.
import { button, h, toast } from "./dom.js?token=TOKEN";

const token = new URLSearchParams(location.search).get("token");
const made = JSON.parse(sessionStorage.getItem("made") ?? "[]");

export const randomName = () =>
  [...crypto.getRandomValues(new Uint8Array(8))].map((byte) => byte.toString(16).padStart(2, "0")).join("");
export const client = sessionStorage.getItem("client") ?? randomName();
sessionStorage.setItem("client", client);

export function address(path, values = {}) {
  const query = new URLSearchParams({ token });
  for (const [key, given] of Object.entries(values)) {
    for (const value of [given].flat()) if (value != null && value !== "") query.append(key, value);
  }
  return `${path}?${query}`;
}

export async function request(path, values, options) {
  const answer = await fetch(address(path, values), options).catch(() => {
    throw new Error("Pairsight does not answer. If it was stopped, start it again and open its new address.");
  });
  if (answer.ok) return answer;
  const isJson = answer.headers.get("Content-Type") === "application/json";
  const message = isJson ? (await answer.json()).error : await answer.text();
  throw Object.assign(new Error(message), { stale: answer.status === 409 });
}

export const get = async (path, values) => (await request(`/api/${path}`, values)).json();

export async function post(path, body = {}, values = {}) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return (await request(`/api/${path}`, { who: document.getElementById("who").value, ...values }, options)).json();
}

export function thumbnail(crop, alt) {
  return h("img", { src: address(`/crops/${crop}`, { small: true }), alt, loading: "lazy" });
}

// Draws the screen again, or another one.
export function show(hash = location.hash) {
  if (hash !== location.hash) history.pushState(null, "", hash);
  dispatchEvent(new Event("show"));
}

function remember() {
  sessionStorage.setItem("made", JSON.stringify(made.slice(-200)));
}

// Undoing it leads `back`.
export async function decide(body, { next = location.hash, back = location.hash } = {}) {
  try {
    const decision = await post("decide", body);
    if (decision.id) made.push({ id: decision.id, back });
    remember();
    toast(`${decision.text}.`, { action: decision.id ? button("Undo", () => attempt(undo)) : null });
    show(next);
  } catch (error) {
    if (error.stale) show();
    throw error;
  }
}

export async function undo(id) {
  const own = id ? { id, back: location.hash } : made.at(-1);
  if (!own) throw new Error("You have decided nothing here yet. Overview has all earlier decisions.");
  const place = made.findIndex((entry) => entry.id === own.id);
  const decision = await post("undo", { decision: own.id }).catch((error) => {
    if (error.stale && place >= 0) made.splice(place, 1);
    throw error;
  });
  if (place >= 0) made.splice(place, 1);
  remember();
  toast(`Undone: ${decision.text}.`);
  show(own.back);
}

// One at a time, so that a second press cannot decide the next sighting unseen.
let busy = false;
export async function attempt(work) {
  if (busy || document.querySelector("main").ariaBusy === "true") return;
  busy = true;
  try {
    await work();
  } catch (error) {
    toast(error.message, { bad: true });
  }
  busy = false;
}

export const deciding = (body, places) => () => attempt(() => decide(body, places));

// A field that suggests the catalogue's names.
export function nameField(value = "") {
  const names = h("datalist", { id: "names" });
  const suggest = async () => {
    const found = await get("individuals", { text: input.value }).catch(() => ({ individuals: [] }));
    names.replaceChildren(...found.individuals.map((own) => h("option", { value: own.name })));
  };
  const input = h("input", { list: "names", required: true, maxlength: 200, autocomplete: "off", value, oninput: suggest });
  return [input, names];
}
