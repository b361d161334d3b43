// Draws one row of one lane. Each element gets a `mark`: its lane, span and tokens.

const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/;
const BLANKS = { " ": ["space", " "], "\t": ["tab", "\t"], "\n": ["newline", "↵"] };

/** Text, with something to see for each character that has no glyph. */
function glyphs(model, text) {
  const first = String.fromCodePoint(text.codePointAt(0));
  if (!(text in BLANKS || first in model.standIns)) return [text];
  return [...text].map((character) => {
    if (character in BLANKS) return el("span", ...BLANKS[character]);
    const label = model.standIns[character];
    return label ? withAttributes(el("span", "stand-in", label), { dir: "ltr" }) : character;
  });
}

function marked(node, lane, start, end, tokens) {
  node.mark = { lane, start, end, tokens };
  return node;
}

function lossClasses(model, lane, start, end) {
  return lane.lossesIn(start, end).map((loss) => model.fates[loss.fate]);
}

/** A token on its own. Padding repeats one inserted token, and is drawn once with a count. */
function chip(model, lane, tokens) {
  const [token] = tokens;
  const { id, label } = lane.piece(token);
  const [start, end] = [lane.start[token], lane.end[token]];
  const classes = ["chip", `tint-${lane.tint[token]}`, ...lane.statuses(token).map(statusClass)];
  if (lossClasses(model, lane, start, end).includes("rewritten")) classes.push("rewritten");
  if (end > start && model.differs(start, end)) classes.push("differs");
  const times = tokens.length > 1 ? ` ×${grouped(tokens.length)}` : "";
  const parts = [el("bdi", "label", label + times), el("span", "id", id)];
  const node = withAttributes(el("span", classes.join(" "), ...parts), { dir: "ltr" });
  return marked(node, lane, start, end, tokens);
}

function chips(model, lane, tokens) {
  const runs = [];
  for (const token of tokens) {
    const last = runs.at(-1)?.[0];
    const repeats = lane.index[last] === lane.index[token] && lane.start[last] === lane.start[token];
    if (repeats && lane.inserted(last)) runs.at(-1).push(token);
    else runs.push([token]);
  }
  return runs.map((run) => chip(model, lane, run));
}

/** The text view cuts only between graphemes, so that scripts join and order as they should. */
function drawText(model, lane, row) {
  const nodes = [];
  let open = null; // the span that the next grapheme joins, if it looks the same
  for (const { text, start, end } of row.graphemes) {
    const all = lane.tokensIn(start, end);
    const tokens = all.filter((token) => !lane.inserted(token));
    if (tokens.length < all.length) {
      nodes.push(...chips(model, lane, all.filter((token) => lane.inserted(token))));
      open = null;
    }
    const classes = lossClasses(model, lane, start, end);
    if (model.differs(start, end)) classes.push("differs");
    const look = `${tokens} ${classes}`;
    if (open?.look !== look || tokens.length > 1) {
      open = marked(paint(lane, tokens, text, start, classes), lane, start, end, tokens);
      open.look = look;
      nodes.push(open);
    }
    open.append(...glyphs(model, text));
    open.mark.end = end;
  }
  if (row.end < model.size) return nodes;
  return [...nodes, ...chips(model, lane, lane.tokensIn(model.size, Infinity))];
}

/** A grapheme that several tokens share gets a stripe for each. */
function paint(lane, tokens, text, start, classes) {
  const statuses = tokens.flatMap((token) => lane.statuses(token)).map(statusClass);
  const node = el("span", ["run", ...classes, ...statuses].join(" "));
  if (!tokens.length) return node;
  const backwards = RIGHT_TO_LEFT.test(text);
  node.classList.add(`tint-${lane.tint[tokens[0]]}`);
  node.classList.toggle("opens", lane.start[tokens[0]] >= start);
  node.classList.toggle("backwards", backwards);
  if (tokens.length > 1) {
    const edge = (number) => `${(100 * number) / tokens.length}%`;
    const stops = tokens.map((t, n) => `var(--tint-${lane.tint[t]}) ${edge(n)} ${edge(n + 1)}`);
    node.classList.add("striped");
    node.style.setProperty("--stripes", `linear-gradient(${backwards ? 270 : 90}deg, ${stops})`);
  }
  return node;
}

/** The pieces view: a chip per token, and one for each stretch of text that no token holds. */
function drawPieces(model, lane, row) {
  const end = row.end < model.size ? row.end : Infinity;
  // A token that starts with a line end and goes on, as `▁word` can, belongs to the next row.
  const home = (token) => {
    const start = lane.start[token];
    return model.bytes[start] === NEWLINE && model.bytes[lane.end[token] - 1] > 32 && !lane.inserted(token) ? start + 1 : start;
  };
  const own = lane.tokensIn(row.start, end).filter((token) => home(token) >= row.start && home(token) < end);
  const nodes = chips(model, lane, own);
  for (const { fate, start, end } of lane.lossesIn(row.start, row.end)) {
    const kind = model.fates[fate];
    if (kind === "unknown" || kind === "rewritten") continue; // shown on the token
    const text = model.graphemes(start, end).flatMap((grapheme) => glyphs(model, grapheme.text));
    const caption = el("span", "id", kind === "separator" ? "\u00a0" : kind);
    const node = el("span", `chip gap ${kind}`, el("bdi", "label", ...text), caption);
    nodes.push(marked(node, lane, start, end, []));
  }
  return nodes.sort((a, b) => a.mark.start - b.mark.start);
}
