// The exact text, and its history. A textarea cannot hold it: it turns CR LF into LF.

const HISTORY_STEPS = 200;
const SAME_STEP_MS = 700;

const displayed = (text) => text.replace(/\r\n?/g, "\n");

/** The one replacement that turns a text into another. Of their common end, `keep` units count. */
function spliceBetween(before, after, keep = Infinity) {
  const most = Math.min(before.length, after.length);
  const stride = 4096; // whole slices compare far faster than units
  let tail = 0;
  const limit = Math.min(most, keep);
  const ending = (text, length) => text.slice(text.length - tail - length, text.length - tail);
  for (const step of [stride, 1]) {
    while (tail + step <= limit && ending(before, step) === ending(after, step)) tail += step;
  }
  let from = 0;
  for (const step of [stride, 1]) {
    while (from + step <= most - tail && before.startsWith(after.slice(from, from + step), from)) from += step;
  }
  return { from, to: before.length - tail, insert: after.slice(from, after.length - tail) };
}

class TextBuffer {
  text = "";
  #undo = [];
  #caret = 0;
  #redo = [];
  #lastTyped = 0;

  get canUndo() {
    return this.#undo.length > 0;
  }

  /** Keystrokes in quick succession at one place are undone together. */
  replace(from, to, insert, typed = false) {
    const now = typed ? performance.now() : 0;
    const moved = from > this.#caret || to < this.#caret;
    if (!typed || moved || !this.#lastTyped || now - this.#lastTyped > SAME_STEP_MS) this.#undo.push([]);
    this.#caret = from + insert.length;
    this.#lastTyped = now;
    this.#undo.at(-1).push(this.#apply({ from, to, insert }));
    this.#undo.splice(0, this.#undo.length - HISTORY_STEPS);
    this.#redo = [];
  }

  /** Each returns where the caret goes, or nothing if the history is at its end. */
  undo() {
    return this.#travel(this.#undo, this.#redo);
  }

  redo() {
    return this.#travel(this.#redo, this.#undo);
  }

  /** The position that lies `count` displayed units after `start`. */
  advance(start, count) {
    let at = start;
    while (count-- > 0) at += this.text.startsWith("\r\n", at) ? 2 : 1;
    return at;
  }

  #travel(source, target) {
    if (!source.length) return undefined;
    this.#lastTyped = 0;
    const inverses = source.pop().reverse().map((splice) => this.#apply(splice));
    target.push(inverses);
    return inverses.at(-1).to;
  }

  /** Returns the splice that takes this one back. */
  #apply({ from, to, insert }) {
    const removed = this.text.slice(from, to);
    this.text = this.text.slice(0, from) + insert + this.text.slice(to);
    return { from, to: from + insert.length, insert: removed };
  }
}
