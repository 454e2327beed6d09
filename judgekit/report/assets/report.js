// The address holds the page's state, as #PLACE?FILTERS. A place is a section, a trace or a step.
const form = document.getElementById("filters");
const { search, decision, count } = form.elements;
const menus = [...form.querySelectorAll("select")];
const traces = [...document.querySelectorAll(".trace")];
const list = document.querySelector(".rows");
const [widen, deadLink] = ["widen", "dead-link"].map((id) => document.getElementById(id));
const address = () => /^#?([^?]*)(.*)/.exec(location.hash).slice(1);
const traceAt = (place) => document.getElementById(/^trace-\w+/.exec(place)?.[0] ?? "-");

// A large run's traces are compressed, several to a pack. The HTML in a pack is already escaped.

const packs = [...document.querySelectorAll(".pack")];
let latest = {};

async function unpack(pack) {
  const bytes = Uint8Array.from(atob(pack.textContent), (each) => each.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return JSON.parse(await new Response(stream).text());
}

async function fill(trace) {
  const pack = packs[trace.dataset.pack];
  if (!pack) return;
  if (latest.pack !== pack) latest = { pack, bodies: unpack(pack) };
  const html = (await latest.bodies)[trace.id];
  if (!trace.querySelector(".trace-body")) trace.insertAdjacentHTML("beforeend", html);
}

// Search reads what traces, judges and raters say, and none of the page's own labels.

const SAID = ".id, .said, bdi";
const texts = new Map();
let indexing;

const folded = (text) => text.normalize("NFKC").toLowerCase().replace(/\s+/g, " ");
const textOf = (node) => [...node.querySelectorAll(SAID)].map((n) => folded(n.textContent)).join("\n");
const terms = () =>
  [...folded(search.value).matchAll(/["“”]([^"“”]*)["“”]?|[^ "“”]+/g)]
    .map(([word, phrase]) => (phrase ?? word).trim())
    .filter(Boolean);

async function index() {
  const template = document.createElement("template");
  const bodies = new Map();
  for (const pack of packs) {
    for (const [id, html] of Object.entries(await unpack(pack))) {
      template.innerHTML = html;
      bodies.set(id, textOf(template.content));
    }
  }
  for (const trace of traces) texts.set(trace, `${textOf(trace)}\n${bodies.get(trace.id) ?? ""}`);
}

function highlight() {
  const sought = terms();
  const ranges = [];
  for (const said of document.querySelectorAll(`.trace[open] :is(${SAID})`)) {
    if (!sought.some((term) => folded(said.textContent).includes(term))) continue;
    for (const cut of said.querySelectorAll(".cut")) cut.open = true;
    const nodes = document.createTreeWalker(said, NodeFilter.SHOW_TEXT);
    for (let node; (node = nodes.nextNode()); ) {
      const text = node.data.toLowerCase();
      for (const term of sought) {
        for (let at = -1; (at = text.indexOf(term, at + 1)) >= 0; ) {
          const ends = { startOffset: at, endOffset: at + term.length };
          ranges.push(new StaticRange({ startContainer: node, endContainer: node, ...ends }));
        }
      }
    }
  }
  CSS.highlights?.set("found", ranges.reduce((all, range) => all.add(range), new Highlight()));
}

// The list follows the controls.

let wrongFirst = false;

function filter() {
  const sought = terms();
  if (sought.length && !texts.size) {
    count.value = "Searching…";
    return (indexing ??= index()).then(filter);
  }
  const chosen = menus.filter((menu) => menu.value !== "all");
  let shown = 0;
  let others = 0;
  for (const trace of traces) {
    const found = sought.every((term) => texts.get(trace).includes(term));
    const fits = chosen.every((menu) => trace.dataset[menu.name]?.split(" ").includes(menu.value));
    trace.hidden = !(found && fits);
    shown += found && fits;
    others += found && !fits;
  }
  if (wrongFirst !== (decision.value === "disputed")) {
    wrongFirst = !wrongFirst;
    const first = wrongFirst ? traces.filter((trace) => trace.matches("[data-decision~=wrong]")) : traces;
    list.prepend(...first);
  }
  list.classList.toggle("many", shown > 500);
  count.value = `${shown.toLocaleString("en")} of ${traces.length.toLocaleString("en")} shown`;
  document.getElementById("no-match").hidden = shown > 0;
  widen.hidden = !sought.length || !others;
  widen.firstElementChild.textContent = `The filters hide ${others.toLocaleString("en")} more.`;
  widen.lastElementChild.href = `#traces?${new URLSearchParams({ search: search.value, decision: "all" })}`;
  highlight();
}

// The controls follow the address, and the address follows what the reader does.

const usual = (control) => control.querySelector("[selected]")?.value ?? "";
let addressed;
let typing = false;

function query() {
  const changed = [search, ...menus].filter((control) => control.value !== usual(control));
  return changed.length ? `?${new URLSearchParams(changed.map((c) => [c.name, c.value]))}` : "";
}

function record(hash, replace = false) {
  if (hash !== location.hash) history[replace ? "replaceState" : "pushState"](null, "", hash);
  addressed = traceAt(address()[0]);
  deadLink.hidden = true;
  typing = false;
}

// Gives false if a menu lacks the value that is asked for.
function setControls(filters) {
  const asked = new URLSearchParams(filters);
  for (const control of [search, ...menus]) control.value = asked.get(control.name) ?? usual(control);
  const lacking = menus.filter((menu) => !menu.value);
  for (const menu of lacking) menu.value = "all";
  return !lacking.length;
}

async function follow() {
  const hash = location.hash;
  const [place, filters] = address();
  const trace = (addressed = traceAt(place));
  const hasFilters = setControls(filters);
  typing = false;
  await filter();
  if (trace) await fill(trace);
  if (hash !== location.hash) return;
  if (trace?.hidden) {
    setControls("decision=all");
    filter();
    record(`#${place}${query()}`, true);
  }
  if (trace) trace.open = true;
  const target = document.getElementById(place);
  const lacking = !hasFilters ? "filter" : target || !place ? "" : trace ? "step" : "trace";
  deadLink.hidden = !lacking;
  deadLink.textContent = `The link leads to a ${lacking} that this report does not hold.`;
  (target ?? trace ?? (lacking ? form : null))?.scrollIntoView();
  // Not the row itself: Space would close it, where the reader means to scroll.
  const focus = target && target !== trace ? target : trace?.querySelector(".trace-body");
  focus?.setAttribute("tabindex", -1);
  focus?.focus({ preventScroll: true });
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", ({ target }) => {
  // An open trace may not fit the new filters. One search is one entry in the history.
  record(`#traces${query()}`, typing && target === search);
  typing = target === search;
  filter();
});
addEventListener("popstate", () => {
  if (addressed && addressed !== traceAt(address()[0])) addressed.open = false;
  follow();
});
addEventListener("pageshow", follow);
addEventListener("toggle", ({ target }) => traces.includes(target) && fill(target).then(highlight), true);
addEventListener("click", (event) => {
  const row = event.target.closest(".trace > summary")?.parentElement;
  const link = event.target.closest("a");
  if (row && !row.open) record(`#${row.id}${query()}`);
  else if (row && row === addressed) record(`#traces${query()}`, true);
  // A row that is closed from far down its trace would leave the screen.
  if (row?.open) requestAnimationFrame(() => row.scrollIntoView({ block: "nearest" }));
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.matches(".share")) return share(link);
  const isList = link.hash.includes("?");
  record(isList ? link.hash : link.hash + query());
  // One long open trace would hide the rest of the list.
  if (isList) for (const trace of traces) trace.open = false;
  follow();
});
addEventListener("keydown", (event) => {
  if (event.key !== "/" || form.contains(event.target)) return;
  event.preventDefault();
  search.focus();
});

async function share(link) {
  record(link.hash + query());
  try {
    await navigator.clipboard.writeText(link.href);
    link.textContent = "Link copied";
  } catch {
    link.textContent = "Copy the link from the address bar";
  }
}

form.hidden = false;
setControls(address()[1]);
filter();
