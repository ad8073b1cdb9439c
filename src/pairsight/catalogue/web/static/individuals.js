// All individuals, and what the model doubts about them.
import { deciding, get, show, thumbnail } from "./api.js?token=TOKEN";
import { button, counted, emptyState, fill, h, link, number, pager, percent, toast } from "./dom.js?token=TOKEN";

let text = "";

function tile(own) {
  return h("a.card.tile", { href: `#individual/${own.id}` }, thumbnail(own.crop, ""), h("span.name", null, own.name),
    h("small", null, counted(own.sightings, "sighting")), own.last && h("small", null, `Last seen ${own.last}`));
}

export async function individualsScreen(status) {
  const list = h("div.stack"), total = h("span.soft", { role: "status" });
  let turn = 0;
  const load = async (page) => {
    const own = ++turn, found = await get("individuals", { text, page });
    if (own !== turn) return found;
    fill(total, counted(found.total, "individual"));
    fill(list, found.total ? h("div.grid", null, found.individuals.map(tile)) : h("p", null, `No name and no note has “${text}”.`), pager(page, found.pages, go));
    return found;
  };
  const go = (page) => load(page).catch((error) => toast(error.message, { bad: true }));
  if (!(await load(0)).total && !text) {
    return emptyState("No individuals yet", "Each sighting that you name appears here.", status.waiting ? link("Review", "#review", "primary") : link("Add photos", "#add", "primary"));
  }
  const search = h("input", { type: "search", value: text, placeholder: "Search names and notes", "aria-label": "Search names and notes", oninput: () => { text = search.value; go(0); } });
  return h("div.stack", null, h("div.row", null, h("h1", null, "Individuals"), search, total, h("span.end", null, link("Duplicates and wrong names", "#doubts"))), list);
}

const side = (crop, caption, href) => h("figure", null, h("a", { href }, thumbnail(crop, caption)), h("figcaption.name", null, caption));

function duplicate({ individuals, probability }, index) {
  const body = { names: individuals.map((own) => own.name), revisions: individuals.map((own) => own.revision) };
  return h("div.card.tile.large", null, h("div.two", null, individuals.map((own) => side(own.crop, own.name, `#individual/${own.id}`))),
    h("div.row", null, button("The same", deciding({ kind: "merge", ...body }), { key: index ? null : "Y" }),
      button("Two individuals", deciding({ kind: "apart", ...body }), { key: index ? null : "X" }), h("small.end", null, percent(probability))));
}

function wrong(own) {
  const of = { sighting: own.sighting, revision: own.revision }, href = `#review/${own.sighting}`;
  return h("div.card.tile.large", null, h("div.two", null, side(own.crop, `Named ${own.name}`, href), side(own.other, own.suggested, href)),
    h("div.row", null, button("Move it there", deciding({ kind: "name", ...of, text: own.suggested })), button("Its name is right", deciding({ kind: "keep", ...of }))));
}

export async function doubtsScreen() {
  const found = await get("doubts");
  if (found.looking) {
    setTimeout(() => location.hash === "#doubts" && show(), 700);
    return emptyState("Comparing all individuals", "In a large catalogue that takes a minute.", h("progress", { "aria-label": "Progress" }));
  }
  if (!found.duplicate_count && !found.wrong_count) {
    return emptyState("Nothing is in doubt", "The model sees no two names for one individual, and no sighting with a wrong name.", link("All individuals", "#individuals"));
  }
  const section = (title, hint, count, tiles) => count > 0 && h("section", null, h("h2", null, `${title} (${number(count)})`), h("p.soft", null, hint), h("div.grid.wide", null, tiles));
  return h("div.stack", null, h("h1", null, "Duplicates and wrong names"),
    section("Two names, perhaps one individual", "The likeliest come first. If they are the same, the name on the right stays.", found.duplicate_count, found.duplicates.map(duplicate)),
    section("Perhaps a wrong name", "The sighting on the left looks more like the individual on the right.", found.wrong_count, found.wrong.map(wrong)));
}
