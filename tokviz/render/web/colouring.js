// What a token's tint says. Tints 0 to 4 tell neighbours apart, and 5 to 9 are a scale.

const TINTS = 5;
const STATUS_TINTS = { "byte fallback": 1, partial: 0, added: 2 };
const step = (edges, value) => TINTS + edges.filter((edge) => value >= edge).length;
const scale = (labels) => labels.map((label, number) => [TINTS + number, label]);

/** By mode: its title, its legend, and a token's tint given that of the token before. */
const COLOURINGS = {
  token: {
    title: "token",
    legend: () => [],
    tint(lane, token, before) {
      const own = lane.pieces[lane.index[token]][5];
      return own === before ? (own + 1) % TINTS : own;
    },
  },
  status: {
    title: "status",
    legend: () => [[TINTS, "normal"], ...Object.entries(STATUS_TINTS).map(([name, tint]) => [tint, name])],
    tint: (lane, token) => STATUS_TINTS[lane.pieces[lane.index[token]][4][0]] ?? TINTS,
  },
  id: {
    title: "id or rank",
    legend: () => scale(["first 1% of ids", "to 5%", "to 20%", "to 50%", "the rest"]),
    tint: (lane, token) => step([0.01, 0.05, 0.2, 0.5], lane.pieces[lane.index[token]][0] / lane.vocabSize),
  },
  length: {
    title: "length",
    legend: () => scale(["1 byte", "2–3", "4–5", "6–8", "9 or more"]),
    tint: (lane, token) => step([2, 4, 6, 9], (lane.pieces[lane.index[token]][3].length + 1) / 3),
  },
  // A value per token that comes with the data, such as its surprisal.
  shading: {
    legend: ({ shading }) => shading.levels.map(([, level, label]) => [TINTS + level, label]),
    tint(lane, token, before, { shading }) {
      const value = shading.values[lane.number][token] ?? 0;
      return TINTS + shading.levels.findLast(([from]) => value >= from)[1];
    },
  },
};

function colour(model, mode) {
  if (model.colouring === mode) return;
  model.colouring = mode;
  const { tint } = COLOURINGS[mode];
  for (const lane of model.lanes) {
    for (let token = 0, before = -1; token < lane.length; token++) {
      lane.tint[token] = before = tint(lane, token, before, model);
    }
  }
}

function colourMenu(settings, onChange) {
  const options = Object.entries(COLOURINGS).filter(([, { title }]) => title);
  const menu = el("select", "", ...options.map(([mode, { title }]) => new Option(`Colour by ${title}`, mode)));
  menu.value = settings.colouring;
  menu.onchange = () => ((settings.colouring = menu.value), onChange());
  return withAttributes(menu, { "aria-label": "Colouring" });
}
