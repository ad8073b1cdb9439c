// One individual: its sightings over time and place, and the decisions on it.
import { attempt, decide, get, nameField, post, show, thumbnail } from "./api.js?token=TOKEN";
import { placeChart, timeChart } from "./charts.js?token=TOKEN";
import { button, counted, dialog, emptyState, field, h, link, pager, toast } from "./dom.js?token=TOKEN";
import { where } from "./review.js?token=TOKEN";

// Notes that are typed and not yet saved outlast another decision.
const drafts = new Map();

function ask(title, label, hint, input, body, extra) {
  dialog(title, [field("Name", input), extra, h("p.soft", null, hint)], label, () => decide(body(input.value)));
}

function forget(own) {
  const hint = `This erases its ${counted(own.seen.length, "sighting")}, their copies and their features, and cannot be undone. Photos in your own folders stay.`;
  const sure = h("input", { type: "checkbox", required: true });
  dialog(`Erase ${own.name}?`, [h("p", null, hint), h("label.row", null, sure, "Erase it for good")], "Erase", async () => {
    const { warnings } = await post("forget", { name: own.name, revision: own.revision });
    toast(["It is erased.", ...warnings].join(" "));
    show("#individuals");
  }, { danger: true });
}

export async function individualScreen(_, id, page = 0) {
  const own = await get(`individuals/${Number(id)}`, { page }), of = { name: own.name, revision: own.revision };
  if (!own.seen.length) return emptyState(own.name, "No sighting has this name now.", link("All individuals", "#individuals"));
  const ticks = own.pictures.map(() => h("input", { type: "checkbox" }));
  const rename = () => ask("Rename", "Rename", "All its sightings get the new name.", h("input", { value: own.name, required: true, maxlength: 200 }), (text) => ({ kind: "rename", ...of, text }));
  const merge = () => {
    const [input, names] = nameField();
    ask(`Merge ${own.name} into`, "Merge", "That name stays. You can take the merge back at any time.", input, (into) => ({ kind: "merge", names: [own.name, into], revisions: [own.revision, null] }), names);
  };
  const split = () => attempt(() => {
    const sightings = own.pictures.filter((_, index) => ticks[index].checked).map((picture) => picture.sighting);
    if (!sightings.length) throw new Error("First tick the sightings that show another individual.");
    ask(`Split off ${counted(sightings.length, "sighting")}`, "Split", "Leave it empty for a number.", h("input", { maxlength: 200 }), (text) => ({ kind: "split", ...of, sightings, text }));
  });
  const oninput = () => drafts.set(own.id, notes.value);
  const notes = h("textarea", { rows: 2, maxlength: 10000, oninput }, drafts.get(own.id) ?? own.notes);
  // The text is shown again if someone else was first.
  const save = () => attempt(() => {
    drafts.delete(own.id);
    return decide({ kind: "note", ...of, text: notes.value }).catch((error) => {
      throw new Error(`${error.message} You wrote: ${notes.value}`);
    });
  });
  const tiles = own.pictures.map((picture, index) => h("div.card.tile", null,
    h("a", { href: `#review/${picture.sighting}` }, thumbnail(picture.crop, `Open sighting ${picture.sighting}`)),
    h("label.row", null, ticks[index], h("small", null, where(picture, "\n")))));
  return h("div.stack", null,
    h("div.row", null, h("h1", null, own.name), h("span.soft", null, counted(own.seen.length, "sighting")),
      h("span.row.end", null, button("Rename", rename), button("Merge into another", merge), button("Erase", () => forget(own), { kind: "danger" }))),
    own.merged.map((earlier) => h("p.soft", null, `Also known as ${earlier.name}${earlier.notes ? `: ${earlier.notes}` : ""}`)),
    h("div.two.loose", null,
      h("section.card.stack", null, h("div", null, h("h2", null, "When"), timeChart(own.seen)), field("Notes", notes), h("div", null, button("Save the notes", save))),
      h("section.card", null, h("h2", null, "Where"), placeChart(own.seen))),
    h("div.row", null, h("h2", null, "Sightings"), h("span.soft", null, "Open one to move it to another individual."), h("span.end", null, button("Split off the ticked", split))),
    h("div.grid", null, tiles), pager(Number(page), own.pages, (next) => show(`#individual/${own.id}/${next}`)));
}
