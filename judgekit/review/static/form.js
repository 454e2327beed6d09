// The label being given. It is drawn once for each trace, so that focus and typing are not lost.

import { button, byId, fill, key, make, spaced } from "./dom.js";
import { goToStep, showMark } from "./trace.js";
import { say } from "./messages.js";

const SCORES = [0, 1, 2, 3, 4, 5];

export const emptyLabel = () => ({ passed: null, scores: {}, first_divergence: null, note: "" });

function withEntry(entries, name, value) {
  const others = Object.entries(entries ?? {}).filter(([other]) => other !== name);
  return Object.fromEntries(value === null ? others : [...others, [name, value]]);
}

const contents = ({ passed, scores, checklist, first_divergence, note }) =>
  JSON.stringify([passed, first_divergence, note, [scores, checklist].map((each) => Object.entries(each ?? {}).sort())]);

export const isSameLabel = (a, b) => contents(a) === contents(b);

export class Form {
  constructor(label, dimensions, items, actions) {
    Object.assign(this, { label, dimensions, items, actions, dimension: 0, item: 0 });
  }

  draw() {
    const note = make("textarea", { id: "note", rows: 2, maxLength: 10000, value: this.label.note });
    note.oninput = () => this.#change({ note: note.value });
    const unfold = button(".unfold", () => byId("form").classList.toggle("open"), say(this.items.length ? "detailsWithItems" : "details"));
    fill(
      byId("form"),
      make("p.hint", { id: "notice" }),
      make("h2", {}, say("question")),
      make(
        "div.decision",
        {},
        button(".pass", () => this.decide(true), say("pass"), key("P")),
        button(".fail", () => this.decide(false), say("fail"), key("F")),
      ),
      make(
        "div.optional",
        {},
        this.items.length > 0 && make("div.row", {}, make("h3", {}, say("checklist")), make("span", {}, key("M"), key("U"))),
        this.items.map((item, place) => this.#drawItem(item, place)),
        make("div.row", {}, make("h3", {}, say("firstWrong")), make("span", { id: "wrong" })),
        make("div.row", {}, make("h3", {}, say("scores")), make("span.hint", {}, say("scale"))),
        this.dimensions.map((dimension, place) => this.#drawDimension(dimension, place)),
        make("details", {}, make("summary", {}, say("rubric")), this.dimensions.map(drawMeaning)),
        make("label.row", { htmlFor: "note" }, make("h3", {}, say("note")), key("N")),
        note,
      ),
      make(
        "div.actions",
        {},
        unfold,
        button(".save", this.actions.save, say("save"), key("Enter")),
        button(".compare", this.actions.compare, say("compare"), key("V")),
      ),
    );
    this.#change({});
  }

  decide(passed) {
    this.#change({ passed });
  }

  mark(index) {
    if (index) this.setMark(index === this.label.first_divergence ? null : index);
  }

  // A step's number, null, or the "none" that a sheet may give.
  setMark(step) {
    this.#change({ first_divergence: step });
  }

  // Scores the current dimension, or with null empties it, and moves on.
  score(value, place = this.dimension) {
    const name = this.dimensions[place].name;
    this.dimension = (place + 1) % this.dimensions.length;
    this.#change({ scores: withEntry(this.label.scores, name, value) });
  }

  // The same for the current checklist item.
  answer(met, place = this.item) {
    if (!this.items.length) return;
    this.item = (place + 1) % this.items.length;
    this.#change({ checklist: withEntry(this.label.checklist, this.items[place].name, met) });
  }

  // Whether it passes a trace in which it finds a required item not met.
  get isContradictory() {
    return this.label.passed && this.items.some(({ name, required }) => required && this.label.checklist?.[name] === false);
  }

  #drawItem({ name, item, required }, place) {
    const choose = (met) => () => this.answer(this.label.checklist?.[name] === met ? null : met, place);
    return make(
      "div.item",
      { role: "group", ariaLabel: item },
      make("span", { dir: "auto" }, item, !required && make("span.hint", {}, ` (${say("optional")})`)),
      make("div.answers", {}, button(".met", choose(true), say("met")), button(".unmet", choose(false), say("notMet"))),
    );
  }

  back() {
    this.dimension = (this.dimension || this.dimensions.length) - 1;
    this.#change({});
  }

  #drawDimension({ name, description }, place) {
    const choose = (value) => () => this.score(this.label.scores[name] === value ? null : value, place);
    return make(
      "div.dimension",
      { role: "group", ariaLabel: spaced(name), title: description },
      make("span", {}, spaced(name)),
      make("div.scale", {}, SCORES.map((value) => button("", choose(value), value))),
    );
  }

  #change(changes) {
    const { passed, scores, first_divergence: step } = (this.label = { ...this.label, ...changes });
    const form = byId("form");
    form.querySelector(".pass").ariaPressed = String(passed === true);
    form.querySelector(".fail").ariaPressed = String(passed === false);
    form.querySelectorAll(".dimension").forEach((row, place) => {
      const { name } = this.dimensions[place];
      const given = Object.hasOwn(scores, name) ? scores[name] : null;
      const between = given !== null && !SCORES.includes(given); // as a sheet may give
      row.firstChild.textContent = spaced(name) + (between ? ` (${given})` : "");
      row.classList.toggle("current", place === this.dimension);
      row.querySelectorAll("button").forEach((each, value) => (each.ariaPressed = String(given === value)));
    });
    form.querySelectorAll(".item").forEach((row, place) => {
      const met = this.label.checklist?.[this.items[place].name];
      row.classList.toggle("current", place === this.item);
      row.querySelector(".met").ariaPressed = String(met === true);
      row.querySelector(".unmet").ariaPressed = String(met === false);
    });
    const marked = step === "none" ? make("span.chip", {}, say("noStep")) : button(".chip", () => goToStep(step), say("step", step));
    const clear = button(".link", () => this.setMark(null), say("clear"));
    fill(byId("wrong"), step ? [marked, clear] : make("span.hint", {}, say("markHint")));
    showMark(step);
    this.actions.changed(this.label);
  }
}

function drawMeaning(dimension) {
  const examples = ["good", "middling", "poor"].filter((level) => dimension[level]);
  return make(
    "div.meaning",
    {},
    make("p", {}, make("b", {}, spaced(dimension.name)), " ", dimension.description),
    examples.map((level) => make("p.hint", {}, `${say(level)}: ${dimension[level]}`)),
  );
}
