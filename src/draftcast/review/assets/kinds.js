// What a field may hold. Records have no schema, so the other rows of the same type tell.

class Kinds {
  #rows;
  #groups = new Map();

  constructor(rows) {
    this.#rows = Map.groupBy(
      rows.filter((row) => row.value !== null),
      (row) => row.group,
    );
  }

  // A row that has a value, for a failed one to take its form from.
  model(row) {
    return row.value === null ? this.#rows.get(row.group)?.[0] : row;
  }

  // What a failed row starts from: its model with nothing filled in.
  blank(row) {
    const model = this.model(row);
    if ((model ?? row).is_text) return '""';
    const emptied = (value) => {
      if (Array.isArray(value)) return [];
      if (value === null || typeof value !== "object") return null;
      return Object.fromEntries(Object.entries(value).map(([key, part]) => [key, emptied(part)]));
    };
    return formatted(JSON.stringify(model ? emptied(JSON.parse(model.value)) : null));
  }

  // The field's `kind`, its `labels` if it has some, and whether it is ever null or "".
  column(row, path) {
    if (!this.#groups.has(row.group)) this.#groups.set(row.group, this.#survey(row.group));
    return this.#groups.get(row.group).get(Kinds.#name(path)) ?? {};
  }

  #survey(group) {
    const columns = new Map();
    for (const row of this.#rows.get(group) ?? []) {
      for (const { path, pointer, json } of nodesOf(row.value).values()) {
        const name = Kinds.#name(path);
        if (!columns.has(name)) columns.set(name, {});
        const column = columns.get(name);
        column.kind ??= kindOf(json);
        column.labels ??= row.labels[pointer];
        column.hasNull ||= json === "null";
        column.hasEmpty ||= json === '""';
      }
    }
    return columns;
  }

  // A list's items are one column.
  static #name(path) {
    return JSON.stringify(path.map((step) => (typeof step === "number" ? 0 : step)));
  }
}

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

// What was typed into a field of this kind, as JSON. Throws if it is no such value.
function readTyped(typed, kind, empty) {
  const text = typed.trim();
  if (!text) return empty;
  if (kind === "text") return JSON.stringify(typed);
  if (kind === "number" && !NUMBER.test(text)) {
    throw new SyntaxError("Write a number such as 1234.5, with no other signs.");
  }
  if (!kind && !isJson(text)) return JSON.stringify(typed);
  nodesOf(text);
  return formatted(text);
}

// A label that is no string is given as its JSON text, so only its field tells 1 from "1".
function labelAsJson(label, kind, isText) {
  const isString = isText || (kind === "text" && label !== "null") || !isJson(label);
  return isString ? JSON.stringify(label) : label;
}
