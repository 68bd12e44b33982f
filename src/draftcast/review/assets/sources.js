// A row's input, with each value's source marked. Sources count code points, not UTF-16 units.

const CONTEXT = 24;

class Sources {
  #row;
  #letters;
  #spans = new Map();
  #marks = [];
  #shown;

  constructor(row) {
    this.#row = row;
    this.#letters = row.passages.map(([, text]) => Array.from(text));
    for (const [pointer, source] of Object.entries(row.sources)) {
      const { start, end, quote, message = 0 } = source ?? {};
      // One that counts in some other text, such as a file's, is quoted but not marked.
      if (quote && this.#letters[message]?.slice(start, end).join("") === quote) {
        this.#spans.set(pointer, { pointer, start, end, message });
      }
    }
  }

  // The source among its neighbouring words.
  excerpt(pointer) {
    const source = this.#row.sources[pointer];
    if (!source) return null;
    const { start, end, message } = this.#spans.get(pointer) ?? {};
    const letters = this.#letters[message] ?? [];
    let before = letters.slice(Math.max(0, start - CONTEXT), start).join("");
    let after = letters.slice(end, end + CONTEXT).join("");
    // Without half a word at either end.
    if (start > CONTEXT) before = before.replace(/^(\S* )?/, "…");
    if (end + CONTEXT < letters.length) after = after.replace(/( \S*)?$/, "…");
    const context = (text) => element("span", { className: "context" }, text);
    const place = [source.file, source.page && `page ${source.page}`].filter(Boolean).join(", ");
    return element(
      "div",
      { dir: "auto", onclick: () => this.show(pointer) },
      context(before.split("\n").at(-1)),
      this.#mark(source.quote, [pointer]),
      context(after.split("\n")[0]),
      place && element("small", {}, place),
    );
  }

  passages() {
    return this.#row.passages.flatMap(([heading], message) => [
      element("h3", {}, heading || "Input"),
      element("div", { className: "text" }, this.#pieces(message)),
    ]);
  }

  // Each page, with a box around each line of its sources.
  pictures() {
    return this.#row.pages.flatMap(([file, page, data]) => {
      const boxes = Object.entries(this.#row.sources)
        .filter(([, source]) => source?.file === file && source.page === page)
        .flatMap(([pointer, source]) => (source.boxes ?? []).map((box) => this.#box(box, pointer)));
      const alt = `${file}, page ${page}`;
      const onload = () => this.show(this.#shown);
      const picture = element("img", { src: `data:image/jpeg;base64,${data}`, alt, onload });
      const sheet = element("div", { className: "sheet" }, picture, boxes);
      return [element("h3", {}, alt), element("div", { className: "text" }, sheet)];
    });
  }

  #box([left, top, right, bottom], pointer) {
    const mark = this.#mark("", [pointer]);
    mark.style.inset = [top, 1 - right, 1 - bottom, left].map((x) => `${100 * x}%`).join(" ");
    this.#marks.push({ mark, pointers: [pointer] });
    return mark;
  }

  // Picks out one field's source, and scrolls its passage to it.
  show(pointer) {
    for (const { mark, pointers } of this.#marks) {
      mark.classList.toggle("active", pointers.includes(pointer));
    }
    this.#shown = pointer;
    // Backwards, so that each pane ends up at its first mark.
    for (const { mark, pointers } of this.#marks.toReversed()) {
      const pane = pointers.includes(pointer) && mark.closest(".text");
      if (pane) pane.scrollTop = mark.offsetTop - pane.clientHeight / 3;
    }
  }

  // Sources may overlap, so the text is cut wherever one starts or ends.
  #pieces(message) {
    const letters = this.#letters[message];
    const spans = [...this.#spans.values()].filter((span) => span.message === message);
    const cuts = [...new Set([0, ...spans.flatMap(({ start, end }) => [start, end])])];
    return cuts
      .sort((a, b) => a - b)
      .map((cut, at) => {
        const text = letters.slice(cut, cuts[at + 1]).join("");
        const pointers = spans.filter((s) => s.start <= cut && cut < s.end).map((s) => s.pointer);
        if (!pointers.length) return text;
        this.#marks.push({ mark: this.#mark(text, pointers), pointers });
        return this.#marks.at(-1).mark;
      });
  }

  #mark(text, pointers) {
    const isDoubtful = pointers.some((pointer) => isFlagged(this.#row, pointer));
    return element(
      "mark",
      { className: isDoubtful ? "doubtful" : "", title: pointers.join(", ") },
      text,
    );
  }
}

const isFlagged = (row, pointer) => (row.review ?? []).some((outer) => isWithin(pointer, outer));
