// A row's value as a table of fields, and their editors.

const WHOLE = "whole"; // Among an answer's `typed`, the JSON editor's text. It is no pointer.

class Fields {
  #row;
  #page;
  #sources;
  #written;
  #expected;
  #table = element("table");
  #whole = element("textarea", { className: "code", id: "json", ariaLabel: "The value as JSON" });
  #wholeError = element("small", { className: "error" });

  // `page` has the `answers`, `kinds` and lists of `labels`, and is told `onEdit`.
  constructor(row, page, sources) {
    this.#row = row;
    this.#page = page;
    this.#sources = sources;
    [this.#written, this.#expected] = [row.value, row.expected].map((json) =>
      json === null ? new Map() : nodesOf(json),
    );
    this.#whole.oninput = () => {
      this.#editWhole(this.#whole.value);
      this.#draw();
    };
  }

  get answer() {
    const { answers, kinds } = this.#page;
    return (
      answers.get(this.#row) ?? { value: this.#row.value ?? kinds.blank(this.#row), typed: {} }
    );
  }

  get #isText() {
    return (this.#page.kinds.model(this.#row) ?? this.#row).is_text;
  }

  elements() {
    this.#draw();
    if (!this.#row.labelled || this.#isText) return [this.#table];
    const open = WHOLE in this.answer.typed;
    this.#whole.value = this.answer.typed[WHOLE] ?? formatted(this.answer.value, "  ");
    if (open) attempt(this.#whole, this.#wholeError, () => nodesOf(this.#whole.value));
    const summary = element("summary", {}, "Edit as JSON, to add or remove items and keys");
    return [this.#table, element("details", { open }, summary, this.#whole, this.#wholeError)];
  }

  #draw() {
    const row = this.#row;
    const { value, typed } = this.answer;
    const nodes = row.labelled ? nodesOf(value) : this.#written;
    // A list that is half typed stays one field.
    const isInside = (node) =>
      Object.keys(typed).some((p) => p !== node.pointer && isWithin(node.pointer, p));
    const leaves = [...nodes.values(), ...this.#expected.values()].filter(
      (node) => (node.isLeaf || node.pointer in typed) && !isInside(node),
    );
    const headings = ["Field", "Value", row.expected && "Expected", "Confidence", "Source"];
    const lines = [...new Map(leaves.map((node) => [node.pointer, node.path]))].map(
      ([pointer, path]) => this.#line(pointer, path, nodes.get(pointer)?.json),
    );
    const absent = (row.review ?? []).filter((pointer) => row.labelled && !nodes.has(pointer));
    this.#table.hidden = !lines.length;
    this.#table.replaceChildren(
      element(
        "thead",
        {},
        element(
          "tr",
          {},
          headings.map((text) => text && element("th", {}, text)),
        ),
      ),
      element(
        "tbody",
        {},
        lines,
        absent.map((pointer) => this.#line(pointer, [pointer.slice(1)])),
      ),
    );
  }

  #line(pointer, path, json) {
    const row = this.#row;
    const [written, expected] = [this.#written, this.#expected].map(
      (nodes) => nodes.get(pointer)?.json,
    );
    const isDoubtful = isFlagged(row, pointer) && (!row.expected || written !== expected);
    const name = path.join(".") || "value";
    const column = row.labelled ? this.#page.kinds.column(row, path) : {};
    const kind = kindOf(json ?? "null") ?? kindOf(written ?? "null") ?? column.kind;
    const editor =
      row.labelled && json ? this.#editor({ pointer, name, json, written, kind, column }) : null;
    return element(
      "tr",
      { className: isDoubtful ? "doubtful" : "" },
      element("th", { scope: "row" }, name, editor && kind && element("small", {}, kind)),
      element("td", {}, editor ?? shown(json)),
      row.expected && element("td", {}, shown(expected)),
      element(
        "td",
        { className: "figure" },
        percent(row.confidence[pointer]),
        isDoubtful &&
          element("small", { className: "badge check" }, row.expected ? "differs" : "check"),
      ),
      element("td", {}, this.#evidence(pointer, written)),
    );
  }

  #evidence(pointer, written) {
    const likeliest = (this.#row.probabilities[pointer] ?? []).filter(([, p]) => p >= 0.01);
    const rivals = likeliest.map(([label, p]) => `${label} ${percent(p)}`).join(" · ");
    const isUnfound =
      this.#row.sources[pointer] === null && ["text", "number"].includes(kindOf(written ?? "null"));
    const note = rivals || (isUnfound && "Not in the input");
    return [this.#sources.excerpt(pointer), note && element("small", {}, note)];
  }

  #editor(field) {
    const { pointer, name, json, written, kind, column } = field;
    const error = element("small", { className: "error" });
    const was = element(
      "small",
      { hidden: true },
      "The model wrote: ",
      element("bdi", {}, written && plain(written)),
    );
    const compare = (part) => (was.hidden = !written || formatted(part) === formatted(written));
    const empty = this.#isText || (column.hasEmpty && !column.hasNull) ? '""' : "null";
    const options = this.#options(field);
    const input = options
      ? labelPicker(options, json)
      : element("textarea", {
          rows: 1,
          dir: "auto",
          spellcheck: false,
          placeholder: json === '""' ? json : empty,
        });
    const read = () => (options ? input.value : readTyped(input.value, kind, empty));
    if (!options) input.value = this.answer.typed[pointer] ?? (json === "null" ? "" : plain(json));
    input.ariaLabel = name;
    input.disabled = WHOLE in this.answer.typed;
    input.onfocus = () => this.#sources.show(pointer);
    input.oninput = () => {
      const part = attempt(input, error, read);
      this.#edit(pointer, part, input.value);
      if (part) compare(part);
    };
    if (pointer in this.answer.typed) attempt(input, error, read);
    compare(json);
    return [input, error, was];
  }

  // The likeliest labels first. Null where the field is free.
  #options({ pointer, json, kind, column }) {
    const listed = this.#page.labels[this.#row.labels[pointer] ?? column.labels];
    const labels = listed ?? (kind === "boolean" ? ["true", "false"] : null);
    if (!labels) return null;
    const likeliest = (this.#row.probabilities[pointer] ?? []).map(([label]) => label);
    const values = [...likeliest, ...labels].map((label) => labelAsJson(label, kind, this.#isText));
    return new Set([...values, json, ...(column.hasNull ? ["null"] : [])]);
  }

  // Without `part`, what was `typed` is no value. Either way the row is no longer confirmed.
  #edit(pointer, part, text) {
    const {
      value,
      typed: { [pointer]: _, ...typed },
    } = this.answer;
    if (part) this.#store({ value: replaced(value, pointer, part), typed });
    else this.#store({ value, typed: { ...typed, [pointer]: text } });
    this.#whole.value = formatted(this.answer.value, "  ");
  }

  #editWhole(text) {
    if (attempt(this.#whole, this.#wholeError, () => nodesOf(text))) {
      this.#store({ value: formatted(text), typed: {} });
    } else {
      this.#store({ value: this.answer.value, typed: { [WHOLE]: text } });
    }
  }

  #store(answer) {
    this.#page.answers.set(this.#row, { ...answer, confirmed: false });
    this.#page.onEdit();
  }
}

// Its options are made on first use: hundreds of them would slow each move to another row.
function labelPicker(values, current) {
  const option = (value) => new Option(plain(value), value, false, value === current);
  const picker = element("select", {}, option(current));
  const fill = () => picker.replaceChildren(...[...values].map(option));
  picker.addEventListener("focus", fill, { once: true });
  return picker;
}

// What `read` gives. If it throws, nothing, and `error` says what is wrong with `input`.
function attempt(input, error, read) {
  let found = null;
  try {
    found = read();
    error.textContent = "";
  } catch (refusal) {
    error.textContent = refusal.message;
  }
  input.ariaInvalid = !found;
  return found;
}

function shown(json) {
  if (json === undefined) return element("small", {}, "absent");
  const isString = kindOf(json) === "text" && json !== '""';
  return element(
    "div",
    { className: isString ? "" : "code", dir: "auto" },
    isString ? plain(json) : json,
  );
}
