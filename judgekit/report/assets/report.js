// Search, filters and links into the traces. The page reads whole without this script.
const form = document.getElementById("filters");
const { words, decision, bucket, quadrant, count } = form.elements;
const traces = [...document.querySelectorAll(".trace")];
const texts = new Map();

const folded = (text) => text.normalize("NFKC").toLowerCase();

function textOf(trace) {
  if (!texts.has(trace)) texts.set(trace, folded(trace.textContent));
  return texts.get(trace);
}

function filter() {
  const sought = folded(words.value).split(/\s+/).filter(Boolean);
  const chosen = [decision, bucket, quadrant].filter((menu) => menu.value);
  for (const trace of traces) {
    trace.hidden = !(
      chosen.every((menu) => trace.dataset[menu.name].split(" ").includes(menu.value)) &&
      sought.every((word) => textOf(trace).includes(word))
    );
  }
  const shown = traces.filter((trace) => !trace.hidden).length;
  count.value = `${shown} of ${traces.length} shown`;
  document.getElementById("no-match").hidden = shown > 0;
}

function reveal(hash) {
  const trace = document.getElementById(hash.slice(1));
  if (!traces.includes(trace)) return;
  if (trace.hidden) {
    for (const control of [words, decision, bucket, quadrant]) control.value = "";
    filter();
  }
  trace.open = true;
  trace.scrollIntoView();
  trace.firstElementChild.focus({ preventScroll: true });
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("click", (event) => {
  // A link that is followed twice changes no hash.
  if (event.target.hash !== location.hash) return;
  if (event.target.matches(".id")) event.preventDefault();
  reveal(location.hash);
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
