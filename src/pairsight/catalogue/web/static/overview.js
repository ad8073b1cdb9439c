// Counts, the discovery curve, the model, the decisions and the exports.
import { address, attempt, get, post, request, undo } from "./api.js?token=TOKEN";
import { discoveryChart } from "./charts.js?token=TOKEN";
import { button, counted, field, fill, h, number, percent, problem } from "./dom.js?token=TOKEN";

const FIGURES = { photos: "Photos and clips", sightings: "Sightings", individuals: "Individuals", waiting: "Waiting", decisions: "Decisions" };

export function refitButton(kind, disabled = false) {
  return button("Refit now", ({ currentTarget }) => attempt(async () => {
    await post("refit");
    currentTarget.disabled = true;
    dispatchEvent(new Event("job"));
  }), { kind, disabled });
}

function modelCard({ model, advice }, status) {
  const { test, recent } = model, failed = status.job.kind === "refit" && status.job.error;
  return h("section.card", null, h("h2", null, "How good the model is"),
    model.kind === "starter" && h("p", null, "It has learnt nothing from you yet. It goes by general looks, and its percentages are rough."),
    test && h("p", null, `For individuals that it has not learnt from, its first candidate is right ${percent(test.now.first)} of the time, and one of its five ${percent(test.now.five)}. `,
      h("small", null, `Tested on ${counted(test.photos, "photo")}, among ${counted(test.individuals, "individual")}.`)),
    test && !test.across_visits && h("p", null, "Photos of one visit may have matched each other in that test, so expect less of a later visit."),
    test && !test.taken && h("p", null, "The last refit was not clearly better, so the model before it stays."),
    recent.matches > 0 && h("p", null, `In your latest matches, it had the right one first in ${number(recent.first)} of ${number(recent.matches)}.`),
    model.kind === "fitted" && !test && !recent.matches && h("p", null, "Its record appears here as you confirm matches."),
    h("p.soft", null, advice.reason), failed && problem(failed),
    h("div.row", null, refitButton(advice.pays ? "primary" : null, !advice.possible || status.job.running),
      model.report && h("a", { href: address("/report"), target: "_blank", rel: "noopener" }, "The last refit's report")));
}

function historyCard(decisions) {
  const row = (own) => h(own.undone ? "tr.undone" : "tr", null, h("td", null, own.text),
    h("td", null, h("small", null, own.who)), h("td.tight", null, h("small", null, new Date(own.time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }))),
    h("td.tight", null, own.undone ? h("small", null, "Undone") : button("Undo", () => attempt(() => undo(own.id)), { kind: "quiet", "aria-label": `Undo: ${own.text}` })));
  const table = h("table", null, h("tr", null, ["Decision", "Who", "When", "Take back"].map((title) => h("th", null, title))), decisions.map(row));
  let last = decisions.at(-1)?.id;
  const more = button("Earlier decisions", () => attempt(async () => {
    const earlier = await get("history", { before: last });
    table.append(...earlier.map(row));
    last = earlier.at(-1)?.id;
    more.hidden = !(last > 1);
  }), { hidden: !(last > 1) });
  return h("section.card", null, h("h2", null, "Decisions"), decisions.length ? [table, more] : h("p.soft", null, "Each decision is listed here, and can be undone."));
}

function exportCard(counts) {
  const inputs = {
    days: h("input", { type: "number", min: 1, value: 1 }), start: h("input", { type: "date" }),
    zone: h("input", { placeholder: "+02:00", size: 7 }), species: h("input", { placeholder: "Panthera leo" }),
  };
  const said = h("div", { role: "status" });
  const download = (label, name) => button(label, () => attempt(async () => {
    const answer = await request(`/exports/${name}`, Object.fromEntries(Object.entries(inputs).map(([key, input]) => [key, input.value])));
    const facts = JSON.parse(answer.headers.get("X-Export")), href = URL.createObjectURL(await answer.blob());
    h("a", { href, download: facts.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
    fill(said, h("p", null, `Saved ${facts.name}. ${facts.warnings.join(" ")}`));
  }), { disabled: !counts.confirmed });
  const part = (title, ...rest) => h("fieldset", null, h("legend", null, title), rest.map((own) => h("p.row", null, own)));
  return h("section.card.stack", null, h("div", null, h("h2", null, "Exports"),
    h("p.soft", null, `They hold the ${counted(counts.confirmed, "confirmed sighting")}, with any coordinates. Still waiting: ${number(counts.waiting)}.`)),
  part("Tables", [download("Sightings as CSV", "sightings.csv"), download("Sightings for Excel", "sightings.xlsx"), download("Pairs", "pairs.csv")]),
  part("Capture histories", [field("Days in an occasion", inputs.days), field("First day (optional)", inputs.start)], [download("MARK", "histories.inp"), download("secr", "captures.txt")]),
  part("Camera-trap data package", [field("Cameras' time zone", inputs.zone), field("Species", inputs.species)], [download("Camtrap DP", "camtrap-dp.zip")]), said);
}

export async function overviewScreen(status) {
  const found = await get("overview"), { counts, discovery } = found;
  const curve = discovery.length > 1
    ? [discoveryChart(discovery), h("p.soft", null, "The flatter its end, the fewer individuals are left to find.")]
    : h("p.soft", null, "Once you have named some sightings, this shows how fast new individuals still turn up.");
  return h("div.stack", null, h("h1", null, "Overview"),
    h("div.figures", null, Object.entries(FIGURES).map(([key, label]) => h("div.card", null, h("strong", null, number(counts[key])), h("span.soft", null, label)))),
    h("div.two.loose", null, h("section.card", null, h("h2", null, "Discovery curve"), curve), modelCard(found, status)),
    h("div.two.loose", null, historyCard(found.history), exportCard(counts)));
}
