// A sighting beside its candidates, and the sure matches together.
import { attempt, client, decide, deciding, get, nameField, show, thumbnail } from "./api.js?token=TOKEN";
import { button, counted, dialog, emptyState, field, fill, h, link, percent } from "./dom.js?token=TOKEN";
import { refitButton } from "./overview.js?token=TOKEN";
import { editBox, stage } from "./stage.js?token=TOKEN";

const VERDICTS = { named: "The model is sure", unsure: "Compare them by eye", new: "Probably new" };
const SIDES = ["", "left", "right", "front", "back", "top"];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
let skipped = [], marked = true;

export function where(picture, between = " · ") {
  const place = picture.latitude != null && `${picture.latitude.toFixed(4)}, ${picture.longitude.toFixed(4)}`;
  return [picture.time ?? "No date", picture.camera, place, picture.side && `${picture.side} side`].filter(Boolean).join(between);
}

function nothingWaits(status) {
  if (status.waiting && skipped.length) {
    const again = () => { skipped = []; show("#review"); };
    return emptyState("Only skipped sightings are left", `${counted(status.waiting, "sighting")} still waiting.`, button("Go through them", again, { kind: "primary" }));
  }
  return emptyState("Nothing waits", "New photos come here, each beside the individuals that it resembles.",
    link("Add photos", "#add", "primary"), link("Look for duplicates", "#doubts"));
}

function frames(pictures, chosen, choose, label) {
  return pictures.length > 1 && pictures.map((picture, index) => h("button.frame", {
    type: "button", "aria-pressed": String(index === chosen), title: where(picture), onclick: () => choose(index),
  }, thumbnail(picture.crop, `${label} ${index + 1}: ${where(picture)}`)));
}

function heading(sighting) {
  const waits = sighting.state === "waiting", first = sighting.candidates[0];
  const verdict = sighting.verdict === "named" ? `The model says ${first.identity}; not confirmed yet` : VERDICTS[sighting.verdict];
  const state = waits ? verdict : sighting.identity ? `Confirmed as ${sighting.identity}` : "Set aside: cannot tell";
  return [h("h1", null, waits ? "Who is this?" : `Sighting ${sighting.id}`), h(`span.badge.${waits ? sighting.verdict : sighting.state}`, null, state)];
}

export async function reviewScreen(status, id) {
  const { sighting, advice } = await (id ? get(`sightings/${Number(id)}`) : get("next", { client, skip: skipped.slice(-300) }));
  const offer = advice.pays && !status.job.running && h("div.banner", null, advice.reason, refitButton("quiet"));
  if (!sighting) return h("div.stack", null, offer, nothingWaits(status));
  const { candidates } = sighting, here = `#review/${sighting.id}`, of = { sighting: sighting.id, revision: sighting.revision };
  const stay = { next: here, back: here }, onward = { next: sighting.state === "waiting" ? "#review" : here, back: here };
  const view = { zoomed: false, x: 0.5, y: 0.5 };
  const [left, right, choices, actions, tools] = [h("section.card.pane"), h("section.card.pane"), h("div.choices"), h("div.row.actions"), h("div.row")];
  let own = Math.max(0, sighting.pictures.findIndex((picture) => picture.crop === sighting.crop));
  let chosen = 0, other = 0, places = [], stages = [], asked = 0;

  function redraw() {
    stages.forEach((element, side) => element.draw(marked ? places.map((place) => place.slice(2 * side)) : []));
    const [zoom, marks] = tools.children;
    zoom.ariaPressed = String(view.zoomed);
    Object.assign(marks, { ariaPressed: String(marked), hidden: !places.length });
  }

  function askName(title, kind, hint, required) {
    const [input, names] = nameField();
    input.required = required;
    if (!required) input.removeAttribute("list");
    dialog(title, [field("Name", input), names, h("p.soft", null, hint)], "Save", () => decide({ kind, ...of, text: input.value }, onward));
  }

  function draw() {
    const candidate = candidates[chosen], picture = sighting.pictures[own], match = candidate?.pictures[other], turn = ++asked;
    const pick = (change) => (index) => { change(index); draw(); screen.closest("main").focus({ preventScroll: true }); };
    places = [];
    stages = [picture, match].filter(Boolean).map((shown, side) => stage(shown, side ? candidate.identity : "This sighting", view, redraw));
    fill(left, h("h2", null, "This sighting ", h("small", null, sighting.frames > 1 ? counted(sighting.frames, "frame") : picture.file)),
      stages[0], h("p.soft", null, where(picture)),
      h("div.strip", null, frames(sighting.pictures, own, pick((index) => { own = index; }), "Frame")));
    fill(right, candidate ? [
      h("h2", null, h("a", { href: `#individual/${candidate.individual}` }, candidate.identity), " ", h("small", null, `${percent(candidate.probability)} likely`)),
      stages[1], h("p.soft", null, where(match)),
      h("div.strip", null, frames(candidate.pictures, other, pick((index) => { other = index; }), "Photo")),
    ] : h("div.empty", null, h("h2", null, "Nobody to compare it with"), h("p.soft", null, "Make it a new individual. Later sightings are then compared with it.")));
    fill(choices, candidates.map((each, index) => h("button", {
      type: "button", "aria-pressed": String(index === chosen), "aria-keyshortcuts": index + 1,
      onclick: () => pick(() => { chosen = index; other = 0; })(),
    }, thumbnail(each.crop, ""), h("span", null, h("span.name", null, each.identity), h("kbd", { "aria-hidden": "true" }, String(index + 1)), ` ${percent(each.probability)}`))));
    const name = candidate?.identity;
    fill(actions,
      candidate && button(`This is ${name}`, deciding({ kind: "name", ...of, text: name }, onward), { kind: "primary", key: "Enter" }),
      candidate && button("Not this one", deciding({ kind: "reject", ...of, text: name }, stay), { key: "X" }),
      button("New individual", () => askName("A new individual", "new", "Leave it empty for a number. You can rename it later.", false), { key: "N", kind: candidate ? null : "primary" }),
      button("Another name", () => askName("Who is it?", "name", "A name that is not there yet makes a new individual.", true), { key: "A" }),
      button("Cannot tell", deciding({ kind: "unclear", ...of }, onward), { key: "C" }),
      button(sighting.state === "waiting" ? "Skip" : "Back to the queue", () => attempt(() => { skipped.push(sighting.id); show("#review"); }), { key: "S" }));
    const side = SIDES[(SIDES.indexOf(sighting.side) + 1) % SIDES.length], quiet = (key) => ({ kind: "quiet", key });
    fill(tools,
      button("Zoom", () => { view.zoomed = !view.zoomed; redraw(); }, quiet("Z")),
      button("Matched places", () => { marked = !marked; redraw(); }, quiet("M")),
      button(`Side: ${sighting.side || "not set"}`, deciding({ kind: "side", ...of, text: side }, stay), quiet("L")),
      button("Correct the box", () => attempt(() => { history.replaceState(null, "", here); return editBox(picture.photo, picture.frame, picture); }), quiet("B")),
      button("Draw another", () => attempt(() => { history.replaceState(null, "", here); return editBox(picture.photo, picture.frame); }), quiet("D")),
      sighting.pictures.length > 1 && button("Next frame", () => { own = (own + 1) % sighting.pictures.length; draw(); }, quiet("F")),
      sighting.pictures.length > 1 && button("This frame is another individual", deciding({ kind: "separate", box: picture.box, revision: sighting.revision }, stay), quiet("O")));
    redraw();
    if (match) {
      get("places", { a: picture.crop, b: match.crop }).then((found) => { if (turn === asked) { places = found; redraw(); } }, () => {});
    }
  }

  const keys = h("small", null, "Arrows choose a candidate and its photos, or move the zoom. U undoes.");
  const screen = h("div.stack", null, offer,
    h("div.row", null, heading(sighting), h("a.end", { href: "#sure" }, "Confirm sure matches together")),
    h("div.two", null, left, right), choices, actions, h("div.row", null, tools, keys));
  screen.onKey = ({ key }) => {
    if (!Object.hasOwn(ARROWS, key) || !(view.zoomed || candidates.length)) return false;
    const [across, down] = ARROWS[key], wrap = (index, list) => (index + list.length) % list.length;
    if (view.zoomed) {
      Object.assign(view, { x: Math.min(1, Math.max(0, view.x + across / 5)), y: Math.min(1, Math.max(0, view.y + down / 5)) });
      redraw();
    } else {
      chosen = wrap(chosen + across, candidates);
      other = across ? 0 : wrap(other + down, candidates[chosen].pictures);
      draw();
    }
    return true;
  };
  draw();
  return screen;
}

export async function sureScreen() {
  const sightings = await get("sure");
  if (!sightings.length) {
    return emptyState("No sure matches", "Once a model has learnt from your decisions, the matches that it is sure of gather here.", link("Review one by one", "#review", "primary"));
  }
  const ticks = sightings.map(() => h("input", { type: "checkbox", checked: true }));
  const confirm = () => attempt(() => {
    const chosen = sightings.filter((_, index) => ticks[index].checked);
    if (!chosen.length) throw new Error("Tick the matches that are right.");
    return decide({ kind: "bulk", sightings: chosen.map((own) => [own.id, own.candidates[0].identity, own.revision]) });
  });
  const tiles = sightings.map((own, index) => {
    const [{ identity, crop, probability }] = own.candidates;
    return h("div.card.tile.large", null,
      h("a.two", { href: `#review/${own.id}` }, thumbnail(own.crop, `Sighting ${own.id}`), thumbnail(crop, identity)),
      h("label.row", null, ticks[index], h("span.name", null, identity), h("small", null, percent(probability))));
  });
  return h("div.stack", null,
    h("div.row", null, h("h1", null, "Sure matches"), h("span.end", null, button("Confirm the ticked", confirm, { kind: "primary", key: "Enter" }))),
    h("p.soft", null, "Each new photo is on the left. Untick any that is wrong: about one newcomer in twenty gets a name by mistake."),
    h("div.grid.wide", null, tiles));
}
