// What surrounds the tokens: the toolbar's switches, each lane's figures, and the legend.

const KEYS = "Click a token for its details. Arrow keys move, Enter pins, W explains, and N and Shift+N jump between disagreements.";

/** Buttons for a setting: `choices` maps each label to its value. A lone choice toggles. */
function switches(settings, key, choices, onChange) {
  const entries = Object.entries(choices);
  const buttons = entries.map(([label, [value, title]]) =>
    button("", label, title, () => {
      settings[key] = entries.length > 1 ? value : !settings[key];
      refresh();
      onChange();
    }),
  );
  const refresh = () =>
    buttons.forEach((node, n) => node.setAttribute("aria-pressed", settings[key] === entries[n][1][0]));
  refresh();
  return withAttributes(el("div", "switches", ...buttons), { role: "group" });
}

function laneHeader(model, lane, onMismatch) {
  const { counts, mismatch } = lane;
  const figure = (value, label, className = "") =>
    el("span", `figure ${value ? className : "muted"}`, el("b", "", grouped(value)), ` ${label}`);
  const figures = [
    figure(counts.byte_fallback, "fallback"),
    figure(counts.unknown, "unknown", "bad"),
  ];
  if (counts.partial) figures.push(figure(counts.partial, "partial"));
  if (counts.lost_bytes) figures.push(figure(counts.lost_bytes, counts.lost_bytes > 1 ? "bytes lost" : "byte lost", "bad"));
  const trip = mismatch
    ? button("trip bad", `✕ No round trip. ${mismatch.detail}`, mismatch.detail, () => onMismatch(lane))
    : el("div", "trip good", "✓ Round-trips");
  const name = withAttributes(el("bdi", "name", lane.name), { title: lane.name });
  return el(
    "div",
    "lane",
    el("div", "heading", el("span", "letter", lane.letter), name),
    el(
      "div",
      "figures",
      el("span", "figure", el("b", "count", grouped(counts.tokens)), counts.tokens === 1 ? " token" : " tokens"),
      el("span", "figure", el("b", "", counts.bytes_per_token?.toFixed(2) ?? "–"), " bytes/token"),
    ),
    el("div", "figures", ...figures),
    model.decoding ? "" : model.excerpt ? el("div", "trip muted", "Figures of this excerpt") : trip,
  );
}

function legend(model, differences) {
  const samples = model.marks.map((status) => {
    const title = model.meanings[status];
    const lost = ["dropped", "truncated", "separator"].includes(status);
    const sample =
      status === "inserted"
        ? el("span", "chip inserted", el("span", "label", status))
        : el("span", `run ${lost ? "" : "tint-0"} ${statusClass(status)}`, status);
    return withAttributes(sample, { title });
  });
  const differs = el("span", "run differs", "disagreement");
  differs.title = "The tokenizers cut, number or lose this text differently.";
  const tints = COLOURINGS[model.colouring].legend(model).map(([tint, label]) => el("span", `run tint-${tint}`, label));
  const scale = tints.length ? [el("div", "scale", ...tints)] : [];
  return [...scale, ...samples, ...(differences && model.differenceStart.length ? [differs] : [])];
}
