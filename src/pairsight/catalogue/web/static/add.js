// Choosing or dropping photos and clips, and what became of each.
import { address, attempt, get, post, randomName, request, thumbnail } from "./api.js?token=TOKEN";
import { button, counted, fill, h, link, number, problem } from "./dom.js?token=TOKEN";
import { editBox } from "./stage.js?token=TOKEN";

const KINDS = [
  ["", "One individual each, cropped already", "Pairsight tells you if they look like whole frames."],
  ["animal", "Whole photos or clips of animals", "Each animal is found and cut out."],
  ["person", "Whole photos or clips of people", "Each person is found and cut out."],
  ["none", "Something else: take them as they are", "For products, close-ups, and crops that Pairsight doubts."],
];
let last = { job: null, refused: [], files: [] }, find;

async function filesIn(entry) {
  if (entry.name.startsWith(".")) return [];
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const reader = entry.createReader(), found = [];
  for (let some; (some = await new Promise((resolve, reject) => reader.readEntries(resolve, reject))).length;) {
    for (const inner of some) found.push(...(await filesIn(inner)));
  }
  return found;
}

function outcome(job, again) {
  const own = job.number === last.job ? last.refused : [];
  if (job.running || job.kind !== "batch of photos") return null;
  const result = job.result, refused = [...own, ...(result?.refused ?? [])];
  const parts = result && [`${number(result.added)} added`, `${number(result.already_there)} already there`, `${number(refused.length)} refused`];
  return h("section.card.stack", { "aria-label": "What was added" },
    job.error && [problem(job.error), last.files.length > 0 && h("div", null, button("Add them again", again))],
    result && h("div.row", null, h("h2", null, parts.join(", ")), result.sightings > 0 && h("span.end", null, link(`Review ${counted(result.sightings, "sighting")}`, "#review", "primary"))),
    result?.empty.length > 0 && h("p", null, `Nobody was found in ${counted(result.empty.length, "file")}.`),
    result?.warnings.map(problem), refusals(refused));
}

function refusals(refused) {
  return refused.length > 0 && h("table", null, h("tr", null, h("th", null, "Refused file"), h("th", null, "Why")),
    refused.map((own) => h("tr", null, h("td", null, own.path), h("td", null, own.reason))));
}

function setAside({ empty, empty_count: count, unclear }) {
  const draw = (photo) => h("button.card.tile", { type: "button", onclick: () => attempt(() => editBox(photo.id, photo.frame)) },
    h("img", { src: address(`/photos/${photo.id}`, { small: true }), alt: "", loading: "lazy" }), h("small", null, photo.file));
  const open = (own) => h("a.card.tile", { href: `#review/${own.sighting}` }, thumbnail(own.crop, ""), h("small", null, own.file));
  return [
    count > 0 && h("section", null, h("h2", null, `${counted(count, "photo")} in which nobody was found`),
      h("p.soft", null, "If one was missed, open the photo and draw its box."), h("div.grid", null, empty.map(draw))),
    unclear.length > 0 && h("section", null, h("h2", null, "Sightings that nobody could tell"), h("div.grid", null, unclear.map(open))),
  ];
}

export async function addScreen(status) {
  find ??= status.find ?? "";
  const state = h("div", { role: "status" });
  const send = (files) => files.length > 0 && attempt(async () => {
    const batch = randomName(), refused = [], bar = h("progress", { max: files.length, "aria-label": "Copying" });
    for (const [index, file] of files.entries()) {
      fill(state, h("div.banner", null, bar, `Copying ${number(index + 1)} of ${number(files.length)}`));
      bar.value = index;
      const most = file.type.startsWith("image/") ? 200 : 2000;
      try {
        if (file.size > most * 1e6) throw new Error(`over the limit of ${number(most)} MB`);
        await request(`/api/uploads/${batch}`, { name: file.name }, { method: "PUT", body: file });
      } catch (error) {
        refused.push({ path: file.name, reason: error.message });
      }
    }
    fill(state, refused.length === files.length && h("section.card", null, h("h2", null, "Nothing was added"), refusals(refused)));
    if (refused.length === files.length) return;
    last = { job: (await post(`uploads/${batch}`, {}, { find })).number, refused, files };
    dispatchEvent(new Event("job"));
  });
  const input = h("input", { type: "file", multiple: true, hidden: true, onchange: () => { send([...input.files]); input.value = ""; } });
  const over = (on) => (event) => { event.preventDefault(); drop.classList.toggle("over", on); };
  const ondrop = async (event) => {
    over(false)(event);
    const entries = [...event.dataTransfer.items].map((item) => item.webkitGetAsEntry() ?? item.getAsFile()).filter(Boolean);
    send((await Promise.all(entries.map((own) => (own instanceof File ? [own] : filesIn(own))))).flat());
  };
  const drop = h("div.drop", { ondragover: over(true), ondragleave: over(false), ondrop },
    h("strong", null, "Drop photos, clips or folders here"), h("span.soft", null, "They are copied. Your own files stay as they are."),
    button("Choose files", () => input.click(), { kind: "primary", disabled: status.job.running }), input);
  const kinds = h("fieldset", null, h("legend", null, "What do they show?"), KINDS.map(([value, label, hint]) =>
    h("label.row", null, h("input", { type: "radio", name: "find", checked: value === find, onchange: () => { find = value; } }),
      h("span", null, label, h("br"), h("small", null, hint)))));
  fill(state, outcome(status.job, () => send(last.files)));
  return h("div.stack", null, h("h1", null, "Add photos"), h("div.card.two.loose", null, kinds, drop), state, setAside(await get("aside")));
}
