// The page: moving between traces, saving, the keyboard, and what surrounds a trace.

import { button, byId, fill, make } from "./dom.js";
import { emptyLabel, Form, isSameLabel } from "./form.js";
import { cursor, drawTrace, drawVerdict, expand, measure, moveCursor, toggleCard } from "./trace.js";
import { decision, language, say, switchLanguage } from "./messages.js";

const MAX_LINKS = 12;
const KEYS = [
  ["P F", "keyDecide"],
  ["Enter", "save"],
  ["V", "compare"],
  ["J K", "keyMove"],
  ["X", "keyMark"],
  ["E", "keyExpand"],
  ["I T S C", "keyCards"],
  ["M U O", "keyItem"],
  ["0–5", "keyScore"],
  ["- Backspace", "keyPass"],
  ["N Esc", "keyNote"],
  ["← →", "keyTraces"],
];

const drafts = new Map(); // unsaved labels, by place
let review; // the traces' ids, and which are done
let place; // one past the last trace is the closing screen
let shown; // the trace there, its saved label, and the verdict once it is asked for
let form;
let busy = false;

async function request(path, body) {
  const post = body && { method: "POST", body: JSON.stringify(body) };
  const reply = await fetch(path, post).catch(() => Promise.reject(new Error(say("offline"))));
  if (!reply.ok) throw new Error(await reply.json());
  return reply.json();
}

// One request at a time, and no edits meanwhile: a key press never changes a trace that was not seen.
const exclusive = (action) => async (argument) => {
  if (busy) return;
  busy = byId("layout").inert = true;
  try {
    await action(argument);
    showError("");
  } catch (error) {
    showError(error.message);
    if (review) drawTop();
  } finally {
    busy = byId("layout").inert = false;
  }
};

async function open(target) {
  shown = target < review.ids.length ? await request(`trace/${target}`) : null;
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
  drawTop();
  byId("form").hidden = !shown;
  if (!shown) {
    form = null;
    return fill(byId("main"), drawEnd());
  }
  form = new Form(drafts.get(place)?.label ?? shown.form ?? emptyLabel(), review.dimensions, shown.trace.checklist, actions);
  const gaps = make("div", { id: "gaps" }, drawGaps());
  const outdated = review.outdated > 0 && make("p.card.hint", {}, say("outdated", review.outdated));
  fill(byId("main"), outdated, gaps, drawTrace(shown.trace, form));
  form.draw();
  if (shown.verdict) drawVerdict(shown);
  measure();
}

function changed(label) {
  const same = isSameLabel(label, shown.form ?? emptyLabel());
  if (same) drafts.delete(place);
  else drafts.set(place, { label, loaded: shown.form, version: shown.version });
  const saved = shown.form && review.done[place];
  const notices = [
    same ? saved && "isSaved" : "unsaved",
    form.isContradictory && "contradictory",
    !saved && typeof shown.form?.passed === "boolean" && "fromQueue",
    shown.seen && !same && "seen",
  ];
  fill(byId("notice"), notices.filter(Boolean).map((name) => say(name)).join(" · "));
  byId("form").classList.toggle("unsaved", !same);
  byId("top").querySelector("select").options[place].textContent = listed(place);
}

async function saveLabel() {
  if (!form) return false;
  const { label } = form;
  if (label.passed === null) {
    announce(say("choose"));
    return false;
  }
  const notSaved = (error) => Promise.reject(new Error(say("notSaved") + error.message));
  // The server applies only what differs from `loaded`, as another tab may have saved since.
  const sent = { ...label, loaded: shown.form, version: shown.version };
  const { form: saved, ...progress } = await request(`label/${place}`, sent).catch(notSaved);
  Object.assign(review, progress);
  shown.form = form.label = saved;
  form.draw();
  announce(say("saved", shown.trace.id, decision(saved.passed)));
  return true;
}

const firstUnlabelledAfter = (after) => unlabelled().find((n) => n > after) ?? review.ids.length;

const actions = {
  changed,
  go: exclusive(open),
  previous: exclusive(() => open(Math.max(place - 1, 0))),
  next: exclusive(async () => {
    if (!shown) return;
    if (review.mode === "sample" && !review.done[place]) announce(say("skipped"));
    await open(place + 1);
  }),
  save: exclusive(async () => (await saveLabel()) && open(firstUnlabelledAfter(place))),
  compare: exclusive(async () => {
    if (!(await saveLabel())) return;
    Object.assign(shown, { verdict: await request(`verdict/${place}`, {}), seen: true });
    drawTop();
    fill(byId("gaps"), drawGaps());
    drawVerdict(shown);
    byId("form").classList.remove("open");
    scrollTo(0, 0);
  }),
  translate() {
    switchLanguage();
    draw();
  },
};

// The row that the next key fills in may be out of sight.
const thenShow = (row, act) => (value) => () => {
  if (!form) return;
  act(value);
  document.querySelector(`${row}.current`)?.scrollIntoView({ block: "nearest" });
};
const score = thenShow(".dimension", (value) => form.score(value));
const answer = thenShow(".item", (met) => form.answer(met));

const SINGLE_KEYS = {
  p: () => form?.decide(true),
  f: () => form?.decide(false),
  x: () => form?.mark(cursor()),
  e: () => expand(cursor()),
  i: () => toggleCard("instructions"),
  t: () => toggleCard("tools"),
  s: () => toggleCard("state"),
  c: () => toggleCard("expected"),
  m: answer(true),
  u: answer(false),
  o: answer(null),
  n: () => {
    byId("form").classList.add("open");
    byId("note")?.focus();
  },
  v: actions.compare,
  enter: actions.save,
  arrowleft: actions.previous,
  arrowright: actions.next,
  "-": score(null),
  backspace: () => form?.back(),
  "?": showHelp,
  ...Object.fromEntries([0, 1, 2, 3, 4, 5].map((value) => [value, score(value)])),
};
const REPEATING_KEYS = { j: () => moveCursor(1), k: () => moveCursor(-1) };

// A card or a choice that has the focus, and that the keyboard has used or gone on from. Enter then saves.
let used;

function shortcut(event) {
  if (event.target.matches("textarea")) {
    if (event.isComposing || event.keyCode === 229) return null; // an input method's own keys
    if (event.key === "Escape") return () => event.target.blur();
    return event.key === "Enter" && (event.ctrlKey || event.metaKey) && actions.save;
  }
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return null;
  if (event.key === "Enter" && event.target.matches("button, summary") && event.target !== used) return null;
  // Under an input method or a non-Latin layout, a key is known by its place.
  const latin = /^[ -~]+$/.test(event.key) && event.key !== "Process";
  const name = (latin ? event.key : event.code.replace(/^(Key|Digit)/, "")).toLowerCase();
  return REPEATING_KEYS[name] ?? (!event.repeat && SINGLE_KEYS[name]);
}

addEventListener("keydown", (event) => {
  const action = review && !busy && !byId("help").open && shortcut(event);
  if (!action) return;
  event.preventDefault();
  used = event.target;
  action();
});
addEventListener("click", (event) => (used = event.target.closest("summary, [aria-pressed], .more, .unfold")), true);
addEventListener("focusin", () => (used = null));
// After a click by mouse, Enter saves, and does not press the same button again.
addEventListener("click", (event) => event.detail && event.target.closest("button, summary")?.blur(), true);
addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());
addEventListener("resize", measure);

// Progress, the closing screen, the list of keys, and messages.

const unlabelled = () => review.done.flatMap((done, place) => (done ? [] : [place]));

const listed = (n) => `${drafts.has(n) ? "✎" : review.done[n] ? "✓" : "○"} ${n + 1} · ${review.ids[n]}`;

function drawTop() {
  const { ids, done } = review;
  const labelled = done.filter(Boolean).length;
  const options = ids.map((_, n) => make("option", {}, listed(n)));
  const jump = make("select", { ariaLabel: say("goTo") }, options, make("option", {}, say("end")));
  Object.assign(jump, { selectedIndex: place, onchange: () => actions.go(jump.selectedIndex) });
  const arrow = (name, sign, disabled) =>
    Object.assign(button("", actions[name], sign), { ariaLabel: say(name), title: say(name), disabled });
  fill(
    byId("top"),
    make("div.about", {}, make("b", {}, say(review.mode)), make("span.hint", {}, `${review.run} · ${review.rater}`)),
    make("nav", {}, arrow("previous", "←", place === 0), jump, arrow("next", "→", place === ids.length)),
    make("span", { id: "count" }, say("progress", labelled, ids.length)),
    button(".link.keys", showHelp, say("keys")),
    button(".link", actions.translate, say("otherLanguage")),
  );
  Object.assign(byId("progress"), { max: ids.length, value: labelled, ariaLabel: byId("count").textContent });
  document.title = `${labelled}/${ids.length} · ${review.run} · judgekit`;
}

const links = (places) => [
  places.slice(0, MAX_LINKS).map((place) => button(".chip", () => actions.go(place), `${place + 1} · ${review.ids[place]}`)),
  places.length > MAX_LINKS && "…",
];

const drawGaps = () => review.gaps.length > 0 && make("div.card.gaps", {}, make("p", {}, say("gaps")), links(review.gaps));

function drawEnd() {
  const left = unlabelled();
  return make(
    "section.card.end",
    {},
    make("h1", {}, left.length ? say("left", left.length) : say("finished")),
    review.gaps.length > 0 && make("p", {}, say("gaps")),
    links(left),
    drafts.size > 0 && make("div.card.gaps", {}, make("p", {}, say("drafts")), links([...drafts.keys()])),
    make("p", {}, say("kept", review.file)),
    make("code", {}, `judgekit ${review.mode === "sample" ? "calibrate" : "show"} ${review.argument}`),
  );
}

function showHelp() {
  const row = ([keys, what]) =>
    make("tr", {}, make("td", {}, keys.split(" ").map((name) => make("kbd", {}, name))), make("td", {}, say(what)));
  const close = button("", () => byId("help").close(), say("close"));
  fill(byId("help"), make("h2", {}, say("keys")), make("table", {}, KEYS.map(row)), close);
  byId("help").showModal();
}

let fading;

function announce(message) {
  fill(byId("status"), message);
  clearTimeout(fading);
  fading = setTimeout(() => fill(byId("status")), 3000);
}

function showError(message) {
  Object.assign(byId("error"), { textContent: message, hidden: !message });
}

exclusive(async () => {
  review = await request("overview");
  const asked = Number(location.hash.slice(1)) - 1;
  await open(asked in review.ids ? asked : firstUnlabelledAfter(-1));
})();
