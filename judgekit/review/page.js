// Moving between traces, saving, and the keyboard.

import { byId, fill, make } from "./dom.js";
import { emptyLabel, Form } from "./form.js";
import { announce, drawEnd, drawGaps, drawTop, showFault, showHelp, unlabelled } from "./frame.js";
import { cursor, drawTrace, expand, measure, moveCursor } from "./trace.js";
import { drawVerdict } from "./verdict.js";
import { decision, language, say, switchLanguage } from "./words.js";

const drafts = new Map(); // unsaved labels, by place
let review; // the traces' ids, and which are done
let place; // one past the last trace is the closing screen
let shown; // the trace there, its saved label, and the verdict once it is asked for
let form;
let busy = false;

async function ask(path, body) {
  const post = body && { method: "POST", body: JSON.stringify(body) };
  const reply = await fetch(path, post).catch(() => Promise.reject(new Error(say("offline"))));
  if (!reply.ok) throw new Error(await reply.text());
  return reply.json();
}

// One request at a time, and no edits meanwhile: a key never lands on a trace that was not seen.
const alone = (action) => async (argument) => {
  if (busy) return;
  busy = byId("desk").inert = true;
  try {
    await action(argument);
    showFault("");
  } catch (error) {
    showFault(error.message);
    if (review) drawTop(review, place, actions);
  } finally {
    busy = byId("desk").inert = false;
  }
};

async function open(target) {
  shown = target < review.ids.length ? await ask(`trace/${target}`) : null;
  // A draft goes with the label and the trace that it was made from.
  const draft = drafts.get(target);
  if (draft && draft.version === shown.version) shown.form = draft.loaded;
  else drafts.delete(target);
  place = target;
  history.replaceState(null, "", `#${place + 1}`);
  byId("form").classList.remove("open");
  draw();
  scrollTo(0, 0);
}

function draw() {
  document.documentElement.lang = language();
  drawTop(review, place, actions);
  byId("form").hidden = !shown;
  if (!shown) {
    form = null;
    return fill(byId("main"), drawEnd(review, actions.go));
  }
  form = new Form(drafts.get(place)?.label ?? shown.form ?? emptyLabel(), review.dimensions, actions);
  const gaps = make("div", { id: "gaps" }, drawGaps(review, actions.go));
  const outdated = review.outdated > 0 && make("p.card.hint", {}, say("outdated", review.outdated));
  fill(byId("main"), outdated, gaps, drawTrace(shown.trace, form));
  form.draw();
  if (shown.verdict) drawVerdict(shown.verdict, shown.form);
  measure();
}

function changed(label) {
  const same = JSON.stringify(label) === JSON.stringify(shown.form ?? emptyLabel());
  if (same) drafts.delete(place);
  else drafts.set(place, { label, loaded: shown.form, version: shown.version });
  const saved = shown.form && review.done[place];
  const notices = [
    saved && (same ? "isSaved" : "unsaved"),
    !saved && typeof shown.form?.passed === "boolean" && "fromQueue",
    shown.seen && !same && "seen",
  ];
  fill(byId("notice"), notices.filter(Boolean).map((name) => say(name)).join(" · "));
}

async function store() {
  if (!form) return false;
  const { label } = form;
  if (label.passed === null) {
    announce(say("choose"));
    return false;
  }
  const notSaved = (error) => Promise.reject(new Error(say("notSaved") + error.message));
  // The server applies only what differs from `loaded`, as another tab may have saved since.
  const sent = { ...label, loaded: shown.form, version: shown.version };
  const { form: saved, ...progress } = await ask(`label/${place}`, sent).catch(notSaved);
  Object.assign(review, progress);
  shown.form = form.label = saved;
  form.draw();
  announce(say("saved", shown.trace.id, decision(saved.passed)));
  return true;
}

const firstUnlabelledAfter = (after) => unlabelled(review).find((n) => n > after) ?? review.ids.length;

const actions = {
  changed,
  go: alone(open),
  previous: alone(() => open(Math.max(place - 1, 0))),
  next: alone(async () => {
    if (!shown) return;
    if (review.mode === "sample" && !review.done[place]) announce(say("skipped"));
    await open(place + 1);
  }),
  save: alone(async () => (await store()) && open(firstUnlabelledAfter(place))),
  compare: alone(async () => {
    if (!(await store())) return;
    Object.assign(shown, { verdict: await ask(`verdict/${place}`, {}), seen: true });
    drawTop(review, place, actions);
    fill(byId("gaps"), drawGaps(review, actions.go));
    drawVerdict(shown.verdict, shown.form);
    byId("form").classList.remove("open");
    scrollTo(0, 0);
  }),
  translate() {
    switchLanguage();
    draw();
  },
};

const ONCE = {
  p: () => form?.decide(true),
  f: () => form?.decide(false),
  x: () => form?.mark(cursor()),
  e: () => expand(cursor()),
  n: () => {
    byId("form").classList.add("open");
    byId("note")?.focus();
  },
  v: actions.compare,
  enter: actions.save,
  arrowleft: actions.previous,
  arrowright: actions.next,
  "-": () => form?.score(null),
  backspace: () => form?.back(),
  "?": showHelp,
  ...Object.fromEntries([0, 1, 2, 3, 4, 5].map((score) => [score, () => form?.score(score)])),
};
const REPEATING = { j: () => moveCursor(1), k: () => moveCursor(-1) };

function shortcut(event) {
  if (event.target.matches("textarea")) {
    if (event.isComposing || event.keyCode === 229) return null; // an input method's own keys
    if (event.key === "Escape") return () => event.target.blur();
    return event.key === "Enter" && (event.ctrlKey || event.metaKey) && actions.save;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return null;
  if (event.key === "Enter" && event.target.matches("button, summary")) return null;
  // Under an input method or a non-Latin layout, a key is known by its place.
  const latin = /^[ -~]+$/.test(event.key) && event.key !== "Process";
  const name = (latin ? event.key : event.code.replace(/^(Key|Digit)/, "")).toLowerCase();
  return REPEATING[name] ?? (!event.repeat && ONCE[name]);
}

addEventListener("keydown", (event) => {
  const action = review && !busy && !byId("help").open && shortcut(event);
  if (!action) return;
  event.preventDefault();
  action();
});
// After a click by mouse, Enter saves, and does not press the same button again.
addEventListener("click", (event) => event.detail && event.target.closest("button, summary")?.blur(), true);
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());
addEventListener("resize", measure);

alone(async () => {
  review = await ask("overview");
  const asked = Number(location.hash.slice(1)) - 1;
  await open(asked in review.ids ? asked : firstUnlabelledAfter(-1));
})();
