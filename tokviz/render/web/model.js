// The columns that token_view.py packs, and questions about them. Positions are UTF-8 bytes.

const NEWLINE = 10;
const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });
const segmenter = new Intl.Segmenter();

/** The first index whose value is at least `value`. */
function lowerBound(sorted, value) {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (sorted[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

function utf8Length(text) {
  let length = 0;
  for (const character of text) {
    const code = character.codePointAt(0);
    length += code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
  }
  return length;
}

/** Graphemes, except that Arabic lam and alef stay together: they share one glyph. */
function clusters(text) {
  if (/^[ -~\n]*$/.test(text)) return [...text];
  const all = [];
  for (const { segment } of segmenter.segment(text)) {
    if (/^[\u0622\u0623\u0625\u0627\u0671]/.test(segment) && /^\u0644\p{M}*$/u.test(all.at(-1))) all.push(all.pop() + segment);
    else all.push(segment);
  }
  return all;
}

/** Starts and ends, from the steps between the starts and from the lengths. */
function spansOf(steps, lengths) {
  const [start, end] = [new Int32Array(steps.length), new Int32Array(steps.length)];
  for (let n = 0, at = 0; n < steps.length; n++) {
    start[n] = at += steps[n];
    end[n] = at + lengths[n];
  }
  return [start, end];
}

/** A fate per byte, from the steps between its changes. */
function fatesOf(steps, values, size) {
  const fate = new Uint8Array(size);
  for (let n = 0, at = 0; n < steps.length; n++) {
    at += steps[n];
    if (values[n]) fate.fill(values[n], at, n + 1 < steps.length ? at + steps[n + 1] : size);
  }
  return fate;
}

/** One tokenizer's tokens. */
class Lane {
  constructor(header, number, size, [index, steps, lengths, ...fates]) {
    const [[start, end], fate] = [spansOf(steps, lengths), fatesOf(...fates, size)];
    Object.assign(this, header, { number, index, start, end, fate, length: index.length });
    this.letter = "ABCDEFGHIJ"[number];
    this.tint = new Uint8Array(this.length);
    this.reach = new Int32Array(this.length); // the furthest end so far: unlike `end`, sorted
    for (let token = 0, reach = 0; token < this.length; token++) {
      this.reach[token] = reach = Math.max(reach, end[token]);
    }
  }

  piece(token) {
    const [id, spelling, label, hex, statuses] = this.pieces[this.index[token]];
    return { id, spelling, label, hex, statuses };
  }

  inserted(token) {
    return this.start[token] === this.end[token];
  }

  statuses(token) {
    const { statuses } = this.piece(token);
    return this.inserted(token) ? [...statuses, "inserted"] : statuses;
  }

  /** The tokens that overlap the span, or are inserted in it. */
  tokensIn(start, end) {
    const tokens = [];
    for (let t = lowerBound(this.reach, start); t < this.length && this.start[t] < end; t++) {
      if (this.end[t] > start || this.start[t] >= start) tokens.push(t);
    }
    return tokens;
  }

  /** The tokens that start at a byte and have an id. A doubled BOS makes two. */
  tokensAt(start, id) {
    const tokens = [];
    for (let t = lowerBound(this.start, start); this.start[t] === start; t++) if (this.piece(t).id === id) tokens.push(t);
    return tokens;
  }

  /** How many tokens before this one have its start and its id. */
  repeat(token) {
    return this.tokensAt(this.start[token], this.piece(token).id).indexOf(token);
  }

  /** The runs of one fate other than kept. */
  lossesIn(start, end) {
    const runs = [];
    for (let at = start; at < end; at++) {
      const fate = this.fate[at];
      if (!fate) continue;
      if (at > start && this.fate[at - 1] === fate) runs.at(-1).end++;
      else runs.push({ fate, start: at, end: at + 1 });
    }
    return runs;
  }

  /** The whole run of one fate around a byte. */
  lossAt(at) {
    let [start, end] = [at, at + 1];
    while (start > 0 && this.fate[start - 1] === this.fate[at]) start--;
    while (this.fate[end] === this.fate[at]) end++;
    return { start, end };
  }
}

class Model {
  constructor(packed) {
    const { buffer } = new Uint8Array(packed); // a copy, which is aligned
    const headerSize = new DataView(buffer).getUint32(0, true);
    Object.assign(this, JSON.parse(utf8.decode(new Uint8Array(buffer, 4, headerSize))));
    let offset = 4 + headerSize;
    const columns = this.columns.map(([width, length]) => {
      offset += -offset & 3;
      const column = new { 1: Uint8Array, 2: Uint16Array, 4: Int32Array }[width](buffer, offset, length);
      offset += column.byteLength;
      return column;
    });
    this.bytes = columns.shift();
    this.size = this.bytes.length;
    [this.differenceStart, this.differenceEnd] = spansOf(...columns.splice(0, 2));
    this.lanes = this.lanes.map((lane, number) => new Lane(lane, number, this.size, columns.splice(0, 5)));
    this.base = this.excerpt?.byte ?? 0;
    this.newlines = [];
    for (let at = -1; (at = this.bytes.indexOf(NEWLINE, at + 1)) >= 0; ) this.newlines.push(at);
  }

  lineAt(at) {
    return (this.excerpt?.line ?? 1) + lowerBound(this.newlines, at);
  }

  /** The span, widened to whole characters. */
  widen(start, end) {
    while ((this.bytes[start] & 0xc0) === 0x80) start--;
    while ((this.bytes[end] & 0xc0) === 0x80) end++;
    return [start, Math.min(end, this.size)];
  }

  characters(start, end) {
    return this.#cut(start, end, (text) => [...text]);
  }

  graphemes(start, end) {
    return this.#cut(start, end, clusters);
  }

  differs(start, end) {
    return this.differenceStart[lowerBound(this.differenceEnd, start + 1)] < end;
  }

  #cut(from, to, split) {
    let [start, end] = this.widen(from, to);
    return split(utf8.decode(this.bytes.subarray(start, end))).map((text) => ({
      text,
      start,
      end: (start += utf8Length(text)),
    }));
  }
}
