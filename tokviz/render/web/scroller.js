// Draws only what is in sight. The text is cut into blocks, and a block into rows that all
// lanes share; a block out of sight is an empty box of its height.

const BLOCK_BYTES = 700;
const MARGIN = 150; // pixels drawn beyond the edges
const TALLEST = 12e6; // pixels; browsers give up on boxes not much taller

class Scroller {
  constructor(onDraw) {
    this.node = el("div", "scroller");
    this.onDraw = onDraw;
    this.drawn = new Map(); // block number → whether it shows the current model
    this.blocks = [];
    this.node.addEventListener("scroll", () => this.#fill(), { passive: true });
    new ResizeObserver(() => this.#fill()).observe(this.node);
  }

  /** Shows a model, or the same one anew, and stays at the same place in the text. */
  show(model, settings) {
    const anchor = this.model && this.#anchor();
    Object.assign(this, { model, settings, edges: new Map() });
    this.rowLength = settings.stacked ? Math.max(20, (this.node.clientWidth - 130) / 10) : 200;
    const count = model.lanes.length ? Math.max(1, Math.ceil(model.size / BLOCK_BYTES)) : 0;
    const guess = 160 * model.lanes.length * (settings.pieces ? 3 : 1);
    this.node.style.setProperty("--block", `${Math.min(guess, TALLEST / count)}px`);
    for (const block of this.blocks.splice(count)) block.remove();
    while (this.blocks.length < count) this.blocks.push(this.node.appendChild(el("div", "block")));
    for (const number of this.drawn.keys()) {
      if (number < count) this.drawn.set(number, false);
      else this.drawn.delete(number);
    }
    if (!count) return;
    const inside = anchor && anchor.byte >= model.base && anchor.byte <= model.base + model.size;
    this.#put(inside ? anchor.byte - model.base : 0, inside ? anchor.top : 0);
  }

  /** Scrolls, if need be, until the byte is in sight. */
  reveal(byte) {
    if (!this.blocks.length) return;
    const row = this.#rowAt(byte);
    const top = row.offsetTop - this.node.scrollTop;
    const spare = this.node.clientHeight - row.offsetHeight;
    if (top < 0 || top > spare) this.#put(byte, Math.max(0, spare / 3));
    else this.#fill();
  }

  /** The drawn elements that stand for tokens or losses. */
  marks() {
    return this.node.querySelectorAll(".cell > *");
  }

  firstByteInSight() {
    return this.#anchor().byte - this.model.base;
  }

  #anchor() {
    const rows = [...this.node.querySelectorAll(".row")];
    const row = rows.find((row) => row.offsetTop + row.offsetHeight > this.node.scrollTop);
    const byte = this.model.base + (row?.mark.start ?? 0);
    return { byte, top: row ? row.offsetTop - this.node.scrollTop : 0 };
  }

  /** Scrolls a byte's row to `top`. Drawing the blocks around it can move it, so twice. */
  #put(byte, top) {
    for (let pass = 0; pass < 2; pass++) {
      this.node.scrollTop = byte ? this.#rowAt(byte).offsetTop - top : 0;
      this.#fill();
    }
  }

  #rowAt(byte) {
    let number = Math.min(Math.floor(byte / BLOCK_BYTES), this.blocks.length - 1);
    while (number && (byte < this.#edge(number) || this.#edge(number) === this.model.size)) number--;
    this.#draw(number);
    const rows = [...this.blocks[number].children];
    return rows.findLast((row) => row.mark.start <= byte) ?? rows[0];
  }

  #fill() {
    const { node, blocks } = this;
    if (!blocks.length) return;
    let [first, high] = [0, blocks.length - 1];
    while (first < high) {
      const middle = (first + high + 1) >> 1;
      if (blocks[middle].offsetTop <= node.scrollTop - MARGIN) first = middle;
      else high = middle - 1;
    }
    let last = first;
    for (; last < blocks.length; last++) {
      const block = blocks[last];
      if (block.offsetTop > node.scrollTop + node.clientHeight + MARGIN) break;
      // A block above the edge must not push what is in sight when it takes its real height.
      const [before, scrolled] = [block.offsetHeight, node.scrollTop];
      const above = block.offsetTop + before <= scrolled;
      if (this.#draw(last) && above) node.scrollTop = scrolled + block.offsetHeight - before;
    }
    for (const [number, current] of this.drawn) {
      if (current && number >= first - 2 && number <= last + 2) continue;
      blocks[number].style.height = `${blocks[number].offsetHeight}px`;
      blocks[number].replaceChildren();
      this.drawn.delete(number);
    }
    this.onDraw();
  }

  #draw(number) {
    if (this.drawn.get(number)) return false;
    const [start, end] = [this.#edge(number), this.#edge(number + 1)];
    const rows = start < end || !number ? this.#rows(start, end) : [];
    const block = this.blocks[number];
    block.style.height = "auto";
    const before = [...block.children];
    const nodes = rows.map((row, place) => this.#row(row, before[place]));
    update(block, nodes);
    unhide([...block.children].filter((_, place) => nodes[place] !== before[place]));
    this.drawn.set(number, true);
    return true;
  }

  /** Where a block starts: after a line end if one is near, else at a space or a grapheme. */
  #edge(number) {
    const { model } = this;
    const from = number * BLOCK_BYTES;
    if (!number || from >= model.size) return Math.min(from, model.size);
    if (!this.edges.has(number)) {
      const ahead = model.bytes.subarray(from, from + BLOCK_BYTES - 4);
      const [newline, space] = [ahead.indexOf(NEWLINE), ahead.indexOf(32)];
      let edge = newline >= 0 ? from + newline + 1 : from + space;
      if (newline < 0 && from + BLOCK_BYTES >= model.size) edge = model.size;
      else if (newline < 0 && space < 0) {
        const graphemes = model.graphemes(from - 100, from + 100);
        edge = graphemes.find(({ start }) => start >= from)?.start ?? graphemes.at(-1).end;
      }
      this.edges.set(number, edge);
    }
    return this.edges.get(number);
  }

  /** A row is a line, or part of a long one. */
  #rows(start, end) {
    const rows = [[]];
    for (const grapheme of this.model.graphemes(start, end)) {
      const row = rows.at(-1);
      if (row.at(-1)?.text.endsWith("\n")) rows.push([]);
      else if (row.length >= this.rowLength) {
        const space = row.findLastIndex(({ text }) => text === " ");
        rows.push(space > row.length / 2 ? row.splice(space) : []);
      }
      rows.at(-1).push(grapheme);
    }
    return rows.map((graphemes) => ({
      graphemes,
      start: graphemes[0]?.start ?? start,
      end: graphemes.at(-1)?.end ?? end,
    }));
  }

  /** Most rows look the same after a keystroke. Those keep their element, with its marks moved. */
  #row(row, old) {
    const { model, settings } = this;
    const opensLine = !row.start || model.bytes[row.start - 1] === NEWLINE;
    const line = opensLine ? model.lineAt(row.start) : "";
    const tokens = model.lanes.map((lane) => lane.tokensIn(row.start, row.end + 1));
    const look = [line, settings.pieces, settings.stacked, appearance(model, row, tokens)].join();
    const mark = { start: row.start, firstTokens: tokens.map(([first]) => first), look };
    if (old?.mark.look === look) return moved(old, mark, model);

    const node = Object.assign(el("div", "row", el("div", "line", line)), { mark });
    for (const lane of model.lanes) {
      const cell = el("div", "cell", ...(settings.pieces ? drawPieces : drawText)(model, lane, row));
      if (settings.stacked) node.append(el("div", "letter", lane.letter));
      node.append(withAttributes(cell, { dir: settings.pieces ? "ltr" : "auto" }));
    }
    return node;
  }
}

/** All that drawing a row depends on, with positions counted from its start. */
function appearance(model, { start, end, graphemes }, tokens) {
  const parts = [end === model.size, graphemes.map((g) => g.text + +model.differs(g.start, g.end))];
  for (const lane of model.lanes) {
    parts.push("|", lane.fate.subarray(start, end));
    for (const t of tokens[lane.number]) {
      parts.push(lane.pieces[lane.index[t]], lane.tint[t], lane.start[t] - start, lane.end[t] - start);
    }
  }
  return parts.join();
}

/** Widens a run that leaves its tokens no room: a crowded glyph, or one drawn with its neighbour. */
function unhide(rows) {
  const runs = rows.flatMap((row) => [...row.querySelectorAll(".run")]);
  const lacking = runs.map((run) => 1.5 * Math.max(run.mark.tokens.length, 1) - run.offsetWidth);
  runs.forEach((run, n) => lacking[n] > 0 && (run.style.paddingInline = `${lacking[n] / 2 + 1}px`));
}

function moved(row, mark, model) {
  const shift = mark.start - row.mark.start;
  for (const { mark: own } of row.querySelectorAll(".cell > *")) {
    const { number } = own.lane;
    own.lane = model.lanes[number];
    own.tokens = own.tokens.map((token) => token + mark.firstTokens[number] - row.mark.firstTokens[number]);
    own.start += shift;
    own.end += shift;
  }
  return Object.assign(row, { mark });
}
