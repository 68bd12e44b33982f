// The list of rows. Only those in view are drawn, so that its length costs nothing.

const LINE_HEIGHT = 50;

class List {
  rows = [];
  #at = 0;
  #describe;
  #onSelect;
  #scroller = byId("scroller");

  // `describe` gives the contents of a row's line. `onSelect` must end by calling `draw`.
  constructor(describe, onSelect) {
    this.#describe = describe;
    this.#onSelect = onSelect;
    this.#scroller.onscroll = () => this.draw();
    new ResizeObserver(() => this.draw()).observe(this.#scroller);
  }

  get current() {
    return this.rows[this.#at];
  }

  show(rows, current = this.current) {
    this.rows = rows;
    byId("list").style.height = `${rows.length * LINE_HEIGHT}px`;
    this.#select(rows.indexOf(current));
  }

  move(steps) {
    this.#select(this.#at + steps);
  }

  draw() {
    const { scrollTop, clientHeight } = this.#scroller;
    const first = Math.floor(scrollTop / LINE_HEIGHT);
    const inView = this.rows.slice(first, first + Math.ceil(clientHeight / LINE_HEIGHT) + 1);
    byId("list").style.paddingTop = `${first * LINE_HEIGHT}px`;
    byId("list").replaceChildren(...inView.map((row, at) => this.#line(row, first + at)));
  }

  #line(row, at) {
    const place = {
      ariaSelected: at === this.#at,
      ariaPosInSet: at + 1,
      ariaSetSize: this.rows.length,
    };
    const line = element("div", { role: "option", ...place }, this.#describe(row));
    line.onclick = () => this.#select(at);
    line.style.height = `${LINE_HEIGHT}px`;
    return line;
  }

  #select(at) {
    this.#at = Math.max(0, Math.min(at, this.rows.length - 1));
    const { scrollTop, clientHeight } = this.#scroller;
    const top = this.#at * LINE_HEIGHT;
    this.#scroller.scrollTop = Math.min(top, Math.max(scrollTop, top + LINE_HEIGHT - clientHeight));
    this.#onSelect();
  }
}
