// The judge's verdict beside the rater's label, and its remarks beside their steps.

import { button, byId, fill, make, spaced } from "./dom.js";
import { goToStep, stepCard } from "./trace.js";
import { decision, say } from "./words.js";

const figure = (score) => (typeof score === "number" ? String(Number(score.toFixed(1))) : "–");
const stepLink = (index) =>
  index === "none" ? say("noStep") : index ? button(".link", () => goToStep(index), say("step", index)) : "–";
const list = (lines) => make("ul", {}, lines.map((line) => make("li", { dir: "auto" }, line)));

function drawTable(opinions, label) {
  const everyone = [label, ...opinions];
  const dimensions = Object.keys(opinions[0].scores);
  const rows = [
    [say("decision"), (each) => make(`b.${{ true: "pass", false: "fail" }[each.passed] ?? "open"}`, {}, decision(each.passed))],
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

export function drawVerdict(verdict, label) {
  const [first, second] = verdict.opinions;
  const stance = first.passed === null ? "noDecision" : first.passed === label.passed ? "agrees" : "differs";
  const placed = (remark) => [stepCard(remark.step) && [stepLink(remark.step), " "], remark.reason, make("span.hint", {}, ` (${remark.label})`)];
  fill(
    byId("verdict"),
    make(
      `section.card.${stance}`,
      {},
      make("h2", {}, say(stance)),
      drawTable(verdict.opinions, label),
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
