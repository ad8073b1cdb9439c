// The frame round the screens: addresses, keys, and the state of long work.
import { addScreen } from "./add.js?token=TOKEN";
import { attempt, get, show, undo } from "./api.js?token=TOKEN";
import { button, emptyState, fill, h, link, number, toast } from "./dom.js?token=TOKEN";
import { doubtsScreen, individualsScreen } from "./individuals.js?token=TOKEN";
import { individualScreen } from "./individual.js?token=TOKEN";
import { overviewScreen } from "./overview.js?token=TOKEN";
import { reviewScreen, sureScreen } from "./review.js?token=TOKEN";

const SCREENS = {
  add: [addScreen, "add"],
  review: [reviewScreen, "review"],
  sure: [sureScreen, "review"],
  individuals: [individualsScreen, "individuals"],
  individual: [individualScreen, "individuals"],
  doubts: [doubtsScreen, "individuals"],
  overview: [overviewScreen, "overview"],
};
const [main, who, job, waiting] = ["main", "#who", "#job", "#waiting"].map((own) => document.querySelector(own));
let turn = 0, drawn, watched, timer;

async function watch() {
  clearTimeout(timer);
  const status = await get("status"), { running, kind, progress, result, error } = status.job;
  fill(document.getElementById("title"), status.name);
  fill(waiting, number(status.waiting)).hidden = !status.waiting;
  who.placeholder = status.who;
  job.hidden = !running;
  if (running) {
    const [label, done, total] = progress ?? [], refits = kind === "refit";
    const amount = total > 1 ? { value: done, max: total } : {};
    const text = refits ? "Making a new model. That takes some minutes, and you can go on reviewing." : `Adding photos${label ? `: ${label.toLowerCase()}` : ""}`;
    fill(job, h("progress", { "aria-label": "Progress", ...amount }), text);
    timer = setTimeout(() => watch().catch(() => {}), 700);
  } else if (watched === status.job.number) {
    if (kind === "refit") toast(error ?? result.summary, { bad: Boolean(error) });
    if (!location.hash.startsWith("#review") && !document.querySelector("dialog")) show();
  }
  watched = running ? status.job.number : null;
  return status;
}

async function draw() {
  const own = ++turn, [name, ...rest] = location.hash.slice(1).split("/");
  main.ariaBusy = "true";
  let content, section;
  try {
    watched = null;
    const status = await watch();
    if (!Object.hasOwn(SCREENS, name)) {
      const { total } = await get("individuals");
      history.replaceState(null, "", status.waiting ? "#review" : total ? "#overview" : "#add");
      return draw();
    }
    section = SCREENS[name][1];
    content = await SCREENS[name][0](status, ...rest);
  } catch (error) {
    content = emptyState("This cannot be shown", error.message, button("Try again", () => show()), link("Overview", "#overview"));
  }
  if (own !== turn) return;
  fill(main, content).ariaBusy = "false";
  for (const tab of document.querySelectorAll("nav a")) tab.ariaCurrent = tab.hash === `#${section}` ? "page" : null;
  document.title = `${main.querySelector("h1")?.textContent ?? ""} · Pairsight`;
  if (!document.querySelector("dialog[open]")) main.focus({ preventScroll: true });
  if (drawn !== location.hash) scrollTo(0, 0);
  drawn = location.hash;
}

addEventListener("keydown", (event) => {
  const { key, target } = event, typing = target.matches("input:not([type=checkbox]), textarea, select");
  if (event.ctrlKey || event.metaKey || event.altKey || typing || document.querySelector("dialog[open]")) return;
  if (key.toUpperCase() === "U") return event.repeat || attempt(undo);
  if (key === "Enter" && target.matches("a, button, summary")) return;
  const name = CSS.escape(key.length === 1 ? key.toUpperCase() : key);
  const pressed = main.querySelector(`[aria-keyshortcuts="${name}"]:enabled`);
  if (pressed && !event.repeat) pressed.click();
  if (pressed || main.firstElementChild?.onKey?.(event)) event.preventDefault();
});
for (const name of ["hashchange", "show"]) addEventListener(name, draw);
addEventListener("job", () => watch().then((status) => status.job.running || show()));
who.value = localStorage.getItem("who") ?? "";
who.addEventListener("input", () => localStorage.setItem("who", who.value));
draw();
