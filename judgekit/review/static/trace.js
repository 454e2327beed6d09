// A trace by segments, the step that the keyboard is on, and the verdict once the rater asks for it.

import { breakable, button, byId, fill, key, make, spaced } from "./dom.js";
import { decision, say } from "./messages.js";

const MAX_CLICK_MOVE = 8; // pixels that a pointer may move within a click

const text = (classes, content) => content && make(`div.text${classes}`, { dir: "auto" }, content);
const titled = (name, content, classes = "") =>
  content && make(`div.part${classes}`, {}, make("h3", {}, say(name)), text("", content));
const folded = (name, content, open = false) =>
  content && make("details.card", { open, id: `card-${name}` }, make("summary", {}, say(name)), text("", content));
const cards = () => [...document.querySelectorAll(".step")];

const stepCard = (index) => byId(`step-${index}`);
export const cursor = () => Number(document.querySelector(".step.cursor")?.dataset.index) || null;

export function drawTrace(trace, form) {
  const starts = new Map(trace.segments.map((segment) => [segment.first, segment]));
  return [
    make("h1", {}, make("bdi", {}, breakable(trace.id)), make("small", {}, say(trace.steps.length === 1 ? "oneStep" : "steps", trace.steps.length))),
    make("div", { id: "verdict" }),
    trace.undecided &&
      make(
        "section.card.undecided",
        {},
        titled("whyUndecided", trace.undecided),
        titled("accepted", trace.accepted),
      ),
    titled("incomplete", trace.incomplete, ".card.undecided"),
    titled("goal", trace.goal, ".card"),
    titled("criteria", trace.criteria, ".card"),
    make("div.context", {}, ["instructions", "tools"].map((name) => folded(name, trace[name]))),
    trace.steps.map((step) => [drawSegment(starts.get(step.index)), drawStep(step, form)]),
    titled("answer", trace.answer, ".card"),
    titled("crash", trace.crash, ".card.error"),
    folded("state", trace.state),
    folded("expected", trace.expected, Boolean(trace.undecided)),
  ];
}

function drawSegment(segment) {
  if (!segment) return null;
  const { stage, first, last } = segment;
  const range = first === last ? say("step", first) : say("range", first, last);
  return make("h2", {}, say(`stage_${stage}`), make("small", {}, range));
}

function drawStep(step, form) {
  const card = make(
    `article.step.card.${step.kind}`,
    { id: `step-${step.index}` },
    make(
      "div.head",
      {},
      make("span.number", {}, step.index),
      make("span.kind", {}, say(`kind_${step.kind}`)),
      step.agent && make("bdi.agent", {}, breakable(step.agent)),
      step.tool && make("code", {}, breakable(step.tool)),
      button(".mark", () => form.mark(step.index), say("mark"), key("X")),
    ),
    text("", step.text),
    text(".data", step.arguments),
    titled("result", step.result, ".data"),
    titled("error", step.error, ".data.error"),
    step.unfinished && make("p.hint", {}, say("unfinished")),
    button(".more", () => expand(step.index), say("more")),
    make("div.remarks"),
  );
  card.dataset.index = step.index;
  setTabStops(card, false);
  card.onclick = (event) => {
    setCursor(step.index);
    if (!isPlainClick(event) || event.target.closest("button, .remarks")) return;
    const before = form.label.first_divergence;
    form.mark(step.index);
    undoClick = () => form.setMark(before);
  };
  return card;
}

// Selecting text is reading, not marking: so is a drag, a double click, or a click that ends a selection.
const hasSelection = () => getSelection().type === "Range";
let pressed = {};
let undoClick;

function isPlainClick(event) {
  const moved = Math.hypot(event.clientX - pressed.x, event.clientY - pressed.y) > MAX_CLICK_MOVE;
  return event.detail < 2 && !moved && !event.shiftKey && !pressed.onSelection && !hasSelection();
}

addEventListener("pointerdown", (event) => {
  pressed = { x: event.clientX, y: event.clientY, onSelection: hasSelection() };
});
// Only its second press shows that a click was half of a double click.
addEventListener("mousedown", (event) => {
  if (event.detail === 2) undoClick?.();
  undoClick = null;
});

// Offers "Show all" on the steps that do not fit. Everything is measured before anything changes.
export function measure() {
  const isCut = (card) =>
    [...card.querySelectorAll(".text")].some((part) => part.scrollHeight > part.clientHeight + 2);
  const measured = cards().map((card) => [card, card.matches(".open") || isCut(card)]);
  for (const [card, long] of measured) card.classList.toggle("long", long);
}

export function expand(index) {
  const card = stepCard(index);
  if (!card?.matches(".long")) return;
  const open = card.classList.toggle("open");
  card.querySelector(".more").textContent = say(open ? "less" : "more");
  if (!open) card.scrollIntoView({ block: "nearest" });
}

export function showMark(index) {
  for (const card of cards()) {
    const marked = card === stepCard(index);
    card.classList.toggle("marked", marked);
    card.querySelector(".mark").ariaPressed = String(marked);
  }
}

export function toggleCard(name) {
  const card = byId(`card-${name}`);
  if (!card) return;
  card.open = !card.open;
  card.scrollIntoView({ block: card.open ? "start" : "nearest" });
}

// Tab stops only in the current step, or the cards and the form would be a hundred presses away.
function setTabStops(card, isCurrent) {
  card?.classList.toggle("cursor", isCurrent);
  for (const each of card?.querySelectorAll("button") ?? []) each.tabIndex = isCurrent ? 0 : -1;
}

function setCursor(index) {
  setTabStops(stepCard(cursor()), false);
  setTabStops(stepCard(index), true);
}

export function goToStep(index) {
  setCursor(index);
  const card = stepCard(index);
  card?.scrollIntoView({ block: card.offsetHeight > innerHeight * 0.6 ? "start" : "nearest" });
}

// From the current step, or from the first in sight if the reader has scrolled away from it.
export function moveCursor(by) {
  const top = document.querySelector("header").offsetHeight;
  const inSight = (card) => {
    const box = card.getBoundingClientRect();
    return box.bottom > top && box.top < innerHeight;
  };
  const current = stepCard(cursor());
  const target = current && inSight(current) ? stepCard(cursor() + by) : (cards().find(inSight) ?? cards()[0]);
  if (target) goToStep(Number(target.dataset.index));
}

// The judge's verdict beside the rater's label, and its remarks beside their steps.

const figure = (score) => (typeof score === "number" ? String(Number(score.toFixed(1))) : "–");
const stepLink = (index) =>
  index === "none" ? say("noStep") : index ? button(".link", () => goToStep(index), say("step", index)) : "–";
const answer = (met) => (met === undefined ? "–" : say({ true: "met", false: "notMet", null: "unknown" }[met]));
const list = (lines) => make("ul", {}, lines.map((line) => make("li", { dir: "auto" }, line)));

function drawTable(opinions, label, items) {
  const everyone = [label, ...opinions];
  const dimensions = Object.keys(opinions[0].scores);
  const rows = [
    [say("decision"), (each) => make(`b.${{ true: "pass", false: "fail" }[each.passed] ?? "open"}`, {}, decision(each.passed))],
    [say("confidence"), (each) => (typeof each.confidence === "number" ? `${Math.round(100 * each.confidence)}%` : "–")],
    ...items.map(({ name, item }) => [item, (each) => answer(each.checklist?.[name])]),
    [say("firstWrong"), (each) => stepLink(each.first_divergence)],
    [say("score"), (each) => figure(each.score)],
    ...dimensions.map((name) => [spaced(name), (each) => figure(each.scores[name])]),
  ].map(([title, cell]) => [title, everyone.map(cell)]);
  const titles = ["you", "judge", "secondJudge"].slice(0, everyone.length);
  return make(
    "table",
    {},
    make("tr", {}, make("td"), titles.map((name) => make("th", { scope: "col" }, say(name)))),
    rows
      .filter(([, cells]) => cells.some((cell) => cell !== "–"))
      .map(([title, cells]) => make("tr", {}, make("th", { scope: "row" }, title), cells.map((cell) => make("td", {}, cell)))),
  );
}

const drawSummary = ({ judge, summary }, place) => [
  make("h3", {}, say(place ? "secondJudge" : "judge"), make("small", {}, judge)),
  summary && make("p", { dir: "auto" }, summary),
];

export function drawVerdict({ verdict, form: label, trace }) {
  const [first, second] = verdict.opinions;
  const stance = first.passed === null ? "noDecision" : first.passed === label.passed ? "agrees" : "differs";
  const placed = (remark) => [stepCard(remark.step) && [stepLink(remark.step), " "], remark.reason, make("span.hint", {}, ` (${remark.label})`)];
  fill(
    byId("verdict"),
    make(
      `section.card.${stance}`,
      {},
      make("h2", {}, say(stance)),
      drawTable(verdict.opinions, label, trace.checklist),
      drawSummary(first, 0),
      list([...verdict.reasons, ...verdict.remarks.map(placed)]),
      second && drawSummary(second, 1),
      verdict.doubts.length > 0 && [make("h3", {}, say("doubts")), list(verdict.doubts)],
    ),
  );
  for (const remarks of document.querySelectorAll(".remarks")) fill(remarks);
  for (const { step, label: kind, reason, quote } of verdict.remarks) {
    const remark = make("p", {}, make("b", {}, `${say("judge")} (${kind}) `), reason, quote && make("q", {}, quote));
    stepCard(step)?.querySelector(".remarks").append(remark);
  }
}
