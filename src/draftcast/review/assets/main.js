// Puts the page together: its filters, the chosen row, and the keys.

async function unpack(base64) {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
}

const { rows, labels } = await unpack(byId("data").textContent);
const isEvaluation = rows.every((row) => !row.key);
const answers = new Answers(rows, () => list.move(0));
const page = { answers, labels, kinds: new Kinds(rows), onEdit: drawState };
const list = new List(describe, drawRow);
const detail = byId("detail");
const opened = new Set(); // The headings of the folded parts that stay open from row to row.
let fields;
let bookmarking;

const FILTERS = new Map([["All rows", () => true]]);
if (isEvaluation) {
  for (const { group } of rows) FILTERS.set(group, (row) => row.group === group);
} else {
  FILTERS.set("To check", (row) => row.is_doubtful && stateOf(row) !== "confirmed");
  FILTERS.set("Edited", (row) => stateOf(row) === "edited");
  FILTERS.set("Confirmed", (row) => stateOf(row) === "confirmed");
}

function stateOf(row) {
  if (isEvaluation) return "wrong";
  const answer = answers.get(row);
  if (answer) return answer.confirmed ? "confirmed" : "edited";
  if (row.value === null) return "failed";
  return row.is_doubtful ? "check" : "";
}

function describe(row) {
  const value = answers.get(row)?.value ?? row.value;
  const leaves = value ? [...nodesOf(value).values()].filter((node) => node.isLeaf) : [];
  const gist = leaves
    .slice(0, 12)
    .map(({ json }) => plain(json).slice(0, 80))
    .join(" · ");
  return [
    element("b", {}, row.id),
    element(
      "span",
      { className: `badge ${stateOf(row)}` },
      isEvaluation ? row.group : stateOf(row),
    ),
    element("span", { className: "figure" }, percent(row.row_confidence)),
    element("small", {}, gist || row.problem),
  ];
}

function drawRow() {
  const row = list.current;
  if (!row) {
    detail.replaceChildren(rows.length ? "No row fits the filter." : "No answer is wrong.");
    return drawState();
  }
  const sources = new Sources(row);
  fields = new Fields(row, page, sources);
  const button = (id, text, key, onclick, className = "") =>
    row.labelled &&
    element("button", { id, onclick, className }, `${text} `, element("kbd", {}, key));
  const heading = element(
    "div",
    { className: "heading" },
    element("h2", {}, row.id),
    row.row_confidence !== null &&
      element("span", { className: "figure" }, `Confidence ${percent(row.row_confidence)}`),
    element("span", { id: "state" }),
    button("undo", "Undo", "u", undo),
    button("confirm", "Confirm", "Enter", confirmRow, "primary"),
  );
  const output = [
    row.problem && element("p", { className: "problem" }, row.problem),
    !isEvaluation &&
      !row.labelled &&
      element("p", {}, "This row has no prompt to label. Correct it in the input."),
    ...fields.elements(),
  ];
  const input = [
    ...sources.pictures(),
    ...sources.passages(),
    row.draft !== null && folded("Draft", row.draft, row.draft_truncated && " (cut off)"),
    ...row.folded.map(([name, text]) => folded(name, text)),
  ];
  const panes = [output, input].map((parts) => element("section", {}, parts));
  detail.replaceChildren(heading, element("div", { className: "panes" }, panes));
  detail.scrollTop = 0;
  const sourced = Object.keys(row.sources).filter((pointer) => row.sources[pointer]);
  sources.show(sourced.find((pointer) => isFlagged(row, pointer)) ?? sourced[0]);
  // So that a reload comes back to it. Browsers refuse to do this as often as a held key would.
  clearTimeout(bookmarking);
  bookmarking = setTimeout(() => history.replaceState(null, "", `#${rows.indexOf(row) + 1}`), 300);
  drawState();
}

function folded(name, text, remark) {
  const part = element(
    "details",
    { open: opened.has(name), id: name === "Draft" ? "draft" : "" },
    element("summary", {}, name, remark),
    element("div", { className: "text" }, text),
  );
  part.ontoggle = () => (part.open ? opened.add(name) : opened.delete(name));
  return part;
}

// All that an edit changes outside its own field.
function drawState() {
  const counted = (number, text) => `${number.toLocaleString("en")} ${text}`;
  const tally = [counted(rows.length, isEvaluation ? "wrong" : "in all")];
  if (!isEvaluation) {
    const count = (name) => rows.filter(FILTERS.get(name)).length;
    const [left, edited, confirmed] = ["To check", "Edited", "Confirmed"].map(count);
    tally.push(counted(left, "to check"), counted(confirmed, "confirmed"));
    if (edited) tally.push(counted(edited, "edited but not confirmed"));
    byId("save").disabled = !confirmed;
  }
  byId("tally").textContent = tally.join(" · ");
  list.draw();
  const row = list.current;
  if (!row) return;
  const state = stateOf(row);
  const text = isEvaluation ? row.group : state || (row.review ? "" : "not rated");
  Object.assign(byId("state"), { className: `badge ${state}`, textContent: text });
  if (row.labelled) {
    byId("undo").disabled = !answers.get(row);
    byId("confirm").disabled = state === "failed" || Object.keys(fields.answer.typed).length > 0;
  }
}

function applyFilters(current) {
  const wanted = byId("search").value.trim().toLowerCase();
  const texts = (row) => [
    row.id,
    answers.get(row)?.value ?? row.value,
    row.expected,
    row.problem,
    ...row.passages.map(([, text]) => text),
  ];
  const isFound = (row) =>
    !wanted || texts(row).some((text) => text?.toLowerCase().includes(wanted));
  list.show(rows.filter(FILTERS.get(byId("filter").value)).filter(isFound), current);
}

function confirmRow() {
  answers.set(list.current, { ...fields.answer, confirmed: true });
  list.move(1);
  detail.focus();
}

// First the confirmation, and then the edits.
function undo() {
  const row = list.current;
  const answer = answers.get(row);
  const isCorrected = answer.confirmed && answer.value !== row.value;
  answers.set(row, isCorrected ? { ...answer, confirmed: false } : undefined);
  drawRow();
  detail.focus();
}

function save() {
  const href = URL.createObjectURL(new Blob(answers.lines(), { type: "application/jsonl" }));
  element("a", { href, download: "labelled.jsonl" }).click();
  detail.focus();
}

function edit(input) {
  const part = input?.closest("details");
  if (part) part.open = true;
  input?.focus();
  if (!part) input?.select?.();
}

const KEYS = {
  j: () => list.move(1),
  k: () => list.move(-1),
  ArrowDown: () => list.move(1),
  ArrowUp: () => list.move(-1),
  Home: () => list.move(-Infinity),
  End: () => list.move(Infinity),
  e: () => {
    const within = (scope) => detail.querySelector(`${scope}:is(textarea, select):enabled`);
    edit(detail.querySelector('[aria-invalid="true"]') ?? within(".doubtful ") ?? within(""));
  },
  v: () => edit(byId("json")),
  d: () =>
    byId("draft")?.toggleAttribute("open") && byId("draft").scrollIntoView({ block: "nearest" }),
  u: () => byId("undo")?.click(),
  s: () => isEvaluation || byId("save").click(),
  "/": () => edit(byId("search")),
  Enter: () => byId("confirm")?.click(),
};

function onKey(event) {
  const { key, target } = event;
  if (event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  if (target.matches("input, textarea, select")) {
    const isNewline = target.matches("textarea") && (event.shiftKey || target.id === "json");
    if (key !== "Escape" && (key !== "Enter" || isNewline)) return;
    detail.focus({ preventScroll: true });
  } else if (!Object.hasOwn(KEYS, key) || (key === "Enter" && target.matches("button, summary"))) {
    return;
  } else if (!event.repeat || !["Enter", "u", "s"].includes(key)) {
    KEYS[key](); // A key that is held down must not confirm rows that nobody saw.
  }
  event.preventDefault();
}

document.body.classList.toggle("read-only", isEvaluation);
byId("filter").append(...[...FILTERS.keys()].map((name) => new Option(name, name)));
byId("filter").oninput = byId("search").oninput = () => applyFilters();
byId("save").onclick = save;
byId("forget").onclick = () => {
  if (confirm("Forget every correction and confirmation of these rows? Saved files stay.")) {
    answers.forget();
    applyFilters();
  }
  detail.focus();
};
addEventListener("keydown", onKey);
applyFilters(rows[location.hash.slice(1) - 1]);
