// The judge's verdict beside the rater's label, and its remarks beside their steps.

import { button, byId, fill, make, spaced } from "./dom.js";
import { goToStep, stepCard } from "./trace.js";
import { decision, say } from "./words.js";

const figure = (score) => (typeof score === "number" ? String(Number(score.toFixed(1))) : "–");
const stepLink = (index) => (index ? button(".link", () => goToStep(index), say("step", index)) : "–");
const list = (lines) => make("ul", {}, lines.map((line) => make("li", { dir: "auto" }, line)));

export function drawVerdict(verdict, label) {
  const stance = verdict.passed === null ? "noDecision" : verdict.passed === label.passed ? "agrees" : "differs";
  const { second } = verdict;
  const scored = Object.entries(verdict.scores).filter(([name, score]) => score !== null || name in label.scores);
  const rows = [
    [say("decision"), decision(label.passed), decision(verdict.passed), second && decision(second.passed)],
    [say("firstWrong"), stepLink(label.first_divergence), stepLink(verdict.first_divergence), second && "–"],
    [say("score"), "–", figure(verdict.score), second && figure(second.score)],
    ...scored.map(([name, score]) => [spaced(name), figure(label.scores[name]), figure(score), second && "–"]),
  ];
  const row = (tag, cells) => make("tr", {}, cells.map((cell) => cell && make(tag, {}, cell)));
  const placed = (remark) => [stepCard(remark.step) && [stepLink(remark.step), " "], remark.reason];
  fill(
    byId("verdict"),
    make(
      `section.card.${stance}`,
      {},
      make("h2", {}, say(stance)),
      make("table", {}, row("th", [" ", say("you"), verdict.judge, second?.judge]), rows.map((cells) => row("td", cells))),
      verdict.summary && make("p", { dir: "auto" }, verdict.summary),
      list([...verdict.reasons, ...verdict.remarks.map(placed)]),
      verdict.doubts.length > 0 && [make("h3", {}, say("doubts")), list(verdict.doubts)],
    ),
  );
  for (const remarks of document.querySelectorAll(".remarks")) fill(remarks);
  for (const { step, label: kind, reason, quote } of verdict.remarks) {
    const remark = make("p", {}, make("b", {}, `${say("judge")} (${kind}) `), reason, quote && make("q", {}, quote));
    stepCard(step)?.querySelector(".remarks").append(remark);
  }
}
