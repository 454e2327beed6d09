// Search, filters and links into the traces. The page reads whole without this script.
const form = document.getElementById("filters");
const { words, decision, count } = form.elements;
const menus = [...form.querySelectorAll("select")];
const traces = [...document.querySelectorAll(".trace")];
const widen = document.getElementById("widen");
const texts = new Map();

const folded = (text) => text.normalize("NFKC").toLowerCase();

function textOf(trace) {
  if (!texts.has(trace)) texts.set(trace, folded(trace.textContent));
  return texts.get(trace);
}

function filter() {
  const sought = folded(words.value).split(/\s+/).filter(Boolean);
  const chosen = menus.filter((menu) => menu.value);
  for (const trace of traces) {
    trace.hidden = !(
      chosen.every((menu) => trace.dataset[menu.name].split(" ").includes(menu.value)) &&
      sought.every((word) => textOf(trace).includes(word))
    );
  }
  const shown = traces.filter((trace) => !trace.hidden).length;
  count.value = `${shown} of ${traces.length} shown`;
  document.getElementById("no-match").hidden = shown > 0;
  widen.hidden = !sought.length || !chosen.length;
}

function showOnly(menu = "decision", value = "") {
  for (const control of [words, ...menus]) control.value = "";
  form.elements[menu].value = value;
  filter();
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  const trace = target?.closest(".trace");
  if (!trace) return;
  if (trace.hidden) showOnly();
  trace.open = true;
  target.scrollIntoView();
  trace.firstElementChild.focus({ preventScroll: true });
}

form.addEventListener("input", filter);
widen.addEventListener("click", () => {
  for (const menu of menus) menu.value = "";
  filter();
});
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("click", ({ target }) => {
  if (target.dataset.menu) showOnly(target.dataset.menu, target.dataset.value);
  // A link that is followed twice changes no hash.
  else if (target.hash === location.hash) reveal(location.hash);
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || form.contains(event.target)) return;
  event.preventDefault();
  words.focus();
});

if (!document.querySelector('.trace[data-decision~="bad"]')) decision.value = "";
form.hidden = false;
filter();
reveal(location.hash);
