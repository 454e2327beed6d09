// What surrounds a trace: progress, messages, the list of keys, and the closing screen.

import { button, byId, fill, make } from "./dom.js";
import { say } from "./words.js";

const MOST_LINKS = 12;
const KEYS = [
  ["P F", "keyDecide"],
  ["Enter", "save"],
  ["V", "compare"],
  ["J K", "keyMove"],
  ["X", "keyMark"],
  ["E", "keyExpand"],
  ["0–5", "keyScore"],
  ["- Backspace", "keyPass"],
  ["N Esc", "keyNote"],
  ["← →", "keyTraces"],
];

export const unlabelled = (review) => review.done.flatMap((done, place) => (done ? [] : [place]));

export function drawTop(review, place, actions) {
  const { ids, done } = review;
  const labelled = done.filter(Boolean).length;
  const options = ids.map((id, n) => make("option", {}, `${done[n] ? "✓" : "○"} ${n + 1} · ${id}`));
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

const links = (review, places, go) => [
  places.slice(0, MOST_LINKS).map((place) => button(".chip", () => go(place), `${place + 1} · ${review.ids[place]}`)),
  places.length > MOST_LINKS && "…",
];

export const drawGaps = (review, go) =>
  review.gaps.length > 0 && make("div.card.gaps", {}, make("p", {}, say("gaps")), links(review, review.gaps, go));

export function drawEnd(review, go) {
  const left = unlabelled(review);
  return make(
    "section.card.end",
    {},
    make("h1", {}, left.length ? say("left", left.length) : say("finished")),
    review.gaps.length > 0 && make("p", {}, say("gaps")),
    links(review, left, go),
    make("p", {}, say("kept", review.file)),
    make("code", {}, `judgekit ${review.mode === "sample" ? "calibrate" : "show"} ${review.argument}`),
  );
}

export function showHelp() {
  const row = ([keys, what]) =>
    make("tr", {}, make("td", {}, keys.split(" ").map((name) => make("kbd", {}, name))), make("td", {}, say(what)));
  const close = button("", () => byId("help").close(), say("close"));
  fill(byId("help"), make("h2", {}, say("keys")), make("table", {}, KEYS.map(row)), close);
  byId("help").showModal();
}

let fading;

export function announce(message) {
  fill(byId("status"), message);
  clearTimeout(fading);
  fading = setTimeout(() => fill(byId("status")), 3000);
}

export function showFault(message) {
  Object.assign(byId("fault"), { textContent: message, hidden: !message });
}
