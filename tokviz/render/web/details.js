// The tooltip and the pinned panel. A subject is a lane, a span and, unless it is lost text, a token.

const MOST_CHARACTERS = 48;
const MOST_CHIPS = 24;

const codePoint = (text) => `U+${text.codePointAt(0).toString(16).toUpperCase().padStart(4, "0")}`;

function charactersOf(model, { start, end }, most) {
  const characters = start < end ? model.characters(start, Math.min(end, start + 4 * most)) : [];
  const shown = characters.slice(0, most);
  const rest = end - (shown.at(-1)?.end ?? end);
  return { shown, more: rest > 0 ? `… and ${grouped(rest)} more ${rest === 1 ? "byte" : "bytes"}` : "" };
}

function statusesOf(model, { lane, token, start, end }) {
  const own = token === undefined ? [] : lane.statuses(token);
  return [...new Set([...own, ...lossClasses(model, lane, start, end)])];
}

function facts(model, subject) {
  const { lane, token, start, end } = subject;
  const { shown, more } = charactersOf(model, subject, 8);
  const rows = [];
  if (token !== undefined) {
    const { id, spelling, hex } = lane.piece(token);
    rows.push(["id", id], ["piece", spelling], ["bytes", hex || "none"]);
    const value = model.shading?.unit && model.shading.values[lane.number][token];
    if (model.shading?.title) rows.push([model.shading.title, model.shading.levels[model.shading.values[lane.number][token]][2]]);
    if (typeof value === "number") rows.push([model.shading.unit, value.toFixed(2)]);
  }
  const points = shown.map(({ text }) => codePoint(text)).join(" ") + (more && ` ${more}`);
  rows.push(
    ["code points", points || "none"],
    ["span", `bytes ${model.base + start}–${model.base + end}`],
    ["status", statusesOf(model, subject).join(", ") || "normal"],
  );
  const terms = rows.flatMap(([term, value]) => [el("dt", "", term), el("dd", "", el("bdi", "", value))]);
  return el("dl", "facts", ...terms);
}

function heading({ lane, token }) {
  const what = token === undefined ? "no token" : `token ${grouped(token + 1)} of ${grouped(lane.length)}`;
  const parts = [el("span", "letter", lane.letter), el("bdi", "name", lane.name)];
  return el("div", "heading", ...parts, el("span", "muted", what));
}

function tooltipContent(model, subject) {
  return [heading(subject), facts(model, subject)];
}

function pinnedContent(model, subject) {
  const meanings = statusesOf(model, subject).map((status) =>
    el("p", "muted", el("b", "", `${status}: `), model.meanings[status]),
  );
  const columns = [el("div", "", facts(model, subject), ...meanings)];
  if (subject.start < subject.end) {
    columns.push(characterTable(model, subject));
    if (model.lanes.length > 1) columns.push(sameSpanElsewhere(model, subject));
  }
  return [heading(subject), el("div", "panes", ...columns)];
}

/** The source characters, with the bytes that belong to the subject in bold. */
function characterTable(model, subject) {
  const { shown, more } = charactersOf(model, subject, MOST_CHARACTERS);
  const rows = shown.map(({ text, start, end }) => {
    const bytes = Array.from(model.bytes.subarray(start, end), (byte, offset) => {
      const own = start + offset >= subject.start && start + offset < subject.end;
      return el(own ? "b" : "span", own ? "" : "muted", `${byte.toString(16).toUpperCase().padStart(2, "0")} `);
    });
    return el(
      "tr",
      "",
      el("td", "glyph", ...glyphs(model, text)),
      el("td", "mono", codePoint(text)),
      el("td", "", model.names[text]),
      el("td", "mono", ...bytes),
    );
  });
  if (more) rows.push(el("tr", "", withAttributes(el("td", "muted", more), { colspan: 4 })));
  return withAttributes(el("div", "characters", el("table", "", ...rows)), { tabindex: 0 });
}

function sameSpanElsewhere(model, subject) {
  const rows = model.lanes.map((lane) => {
    const tokens = lane.tokensIn(subject.start, subject.end).filter((token) => !lane.inserted(token));
    const shown = chips(model, lane, tokens.slice(0, MOST_CHIPS));
    const more = tokens.length - MOST_CHIPS;
    const rest = more > 0 ? `… and ${grouped(more)} more` : tokens.length ? "" : "no token";
    const parts = el("div", "", ...shown, el("span", "muted", rest));
    return el("div", "elsewhere", el("span", "letter", lane.letter), parts);
  });
  return el("div", "pieces", ...rows);
}
