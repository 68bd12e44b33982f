// What people have typed and confirmed. Each change goes to the browser's storage at once.
//
// An answer is {value, typed, confirmed}: the row's value as JSON text; by pointer, whatever was
// typed that is no value yet; and whether somebody has confirmed just this value.

const STORAGE_VERSION = 1;
const PREFIX = `draftcast.review.${STORAGE_VERSION}.`;

class Answers {
  #rows;
  #known = new Map();
  #unstored = new Set();

  // `onChange` is told of changes in other tabs.
  constructor(rows, onChange) {
    this.#rows = rows.filter((row) => row.labelled);
    this.#load(this.#rows);
    addEventListener("storage", ({ key }) => {
      this.#load(this.#rows.filter((row) => key === null || key === PREFIX + row.key));
      onChange();
    });
    addEventListener("beforeunload", (event) => this.#unstored.size && event.preventDefault());
  }

  get(row) {
    return this.#known.get(row.key);
  }

  // Without an answer, the row is as the model left it.
  set(row, answer) {
    this.#known.set(row.key, answer);
    try {
      if (answer) localStorage.setItem(PREFIX + row.key, JSON.stringify(answer));
      else localStorage.removeItem(PREFIX + row.key);
      this.#unstored.delete(row.key);
    } catch {
      if (answer) this.#unstored.add(row.key);
      else this.#unstored.delete(row.key);
    }
    const refusal = "The browser's storage is full or turned off. Save before you leave this page.";
    warn(this.#unstored.size ? refusal : "");
  }

  forget() {
    for (const row of this.#rows) if (this.get(row)) this.set(row, undefined);
  }

  // The confirmed rows, as JSON Lines.
  lines() {
    return this.#rows
      .filter((row) => this.get(row)?.confirmed)
      .map(
        (row) => `${row.labelled.slice(0, -1)}, "expected": ${formatted(this.get(row).value)}}\n`,
      );
  }

  #load(rows) {
    for (const { key } of rows.filter((row) => !this.#unstored.has(row.key))) {
      try {
        const answer = JSON.parse(localStorage.getItem(PREFIX + key));
        if (answer?.typed && isJson(answer.value)) this.#known.set(key, answer);
        else this.#known.delete(key);
      } catch {
        this.#known.delete(key); // A refusal is reported once there is something to lose.
      }
    }
  }
}
