// The token view: puts the parts together, and answers the pointer and the keyboard.

const DEFAULTS = { pieces: false, stacked: null, blanks: true, differences: null, colouring: "token" };
const NARROWEST_LANE = 140;

class TokenView {
  constructor(parent) {
    this.settings = { ...DEFAULTS };
    this.scroller = new Scroller(() => this.#highlight());
    for (const part of ["messages", "lanes", "legend", "tooltip", "pinned"]) this[part] = el("div", part);
    this.tooltip.hidden = this.pinned.hidden = true;
    withAttributes(this.tooltip, { role: "status" });
    withAttributes(this.messages, { role: "alert" });
    const { node } = this.scroller;
    withAttributes(node, { tabindex: 0, role: "group", "aria-label": `Tokens. ${KEYS}` });
    const save = el("div", "switches save", button("jump", "PNG", "Save a picture of this", () => savePicture(this.root)));
    const footer = el("div", "footer", save, this.legend, el("div", "keys muted", KEYS));
    this.frame = el("div", "frame", this.#toolbar(), this.lanes, node, this.pinned, footer);
    this.root = el("div", "view", this.messages, this.frame, this.tooltip);
    parent.append(this.root);
    new ResizeObserver(([{ contentRect }]) => {
      this.width = contentRect.width;
      if (this.model && this.#renewToolbar()) requestAnimationFrame(() => this.#refresh());
    }).observe(this.root);

    node.onpointermove = (event) => this.#point(this.#subjectAt(event));
    node.onpointerleave = node.onblur = () => this.#point(null);
    node.onwheel = () => this.#point(null);
    node.onclick = (event) => this.#pin(this.#subjectAt(event));
    node.onkeydown = (event) => this.#press(event);
  }

  show(packed) {
    const model = (this.model = new Model(packed));
    update(this.messages, (model.messages ?? []).map((text) => el("p", "", text)));
    if (model.compact) Object.assign(this.settings, { pieces: true, compact: true });
    this.frame.hidden = !model.lanes.length;
    this.root.style.setProperty("--lanes", model.lanes.length);
    this.root.classList.toggle("single", model.lanes.length < 2);
    const toMismatch = (lane) => this.#goTo(this.#subjectNear(lane, lane.mismatch.byte), true);
    update(this.lanes, model.lanes.map((lane) => laneHeader(model, lane, toMismatch)));
    this.cursor = this.pointed = this.difference = null;
    this.tooltip.hidden = true;
    this.held = this.#survivor(this.held);
    this.#renewToolbar();
    this.#refresh();
    if (model.focus) this.reveal(model.focus);
  }

  /** The settings, with those that the user left open decided by the tokenizers and the width. */
  get #effective() {
    const { model, settings, width } = this;
    const crowded = !!model && !model.compact && width > 0 && model.lanes.length > Math.max(1, width / NARROWEST_LANE);
    return { ...settings, stacked: settings.stacked ?? crowded, differences: settings.differences ?? !model?.unrelated };
  }

  #renewToolbar() {
    const { stacked, differences } = this.#effective;
    const outdated = stacked !== this.switched.stacked || differences !== this.switched.differences;
    if (outdated) this.frame.firstChild.replaceWith(this.#toolbar());
    return outdated;
  }

  #refresh() {
    const { model } = this;
    this.summary.textContent = model.excerpt ? "Tokenizing the whole text…" : model.summary;
    for (const jump of this.jumps) jump.disabled = !model.differenceStart.length;
    this.#redraw();
    this.#pin(this.held);
  }

  /** The settings that are not the defaults, and the pinned token's lane, start, id and any repeat. */
  get state() {
    const { held, model, settings } = this;
    const state = Object.fromEntries(Object.entries(settings).filter(([key, value]) => value !== DEFAULTS[key]));
    if (held) state.pin = [held.lane.number, model.base + held.start, held.token === undefined ? null : held.lane.piece(held.token).id];
    const repeat = held?.token === undefined ? 0 : held.lane.repeat(held.token);
    if (repeat) state.pin.push(repeat);
    return state;
  }

  set state({ pin, ...settings }) {
    for (const [key, value] of Object.entries(DEFAULTS)) {
      const valid = key === "colouring" ? COLOURINGS[settings[key]]?.title : typeof settings[key] === "boolean";
      this.settings[key] = valid ? settings[key] : value;
    }
    this.frame.firstChild.replaceWith(this.#toolbar());
    const [number, byte, id, repeat = 0] = Array.isArray(pin) ? pin.map(Number) : [];
    const lane = this.model.lanes[number];
    const at = byte - this.model.base;
    const token = lane?.tokensAt(at, id)[repeat];
    if (pin?.[2] === null) this.held = lane?.fate[at] ? { lane, ...lane.lossAt(at) } : null;
    else this.held = token === undefined ? null : this.#tokenSubject(lane, token);
    this.#refresh();
    if (this.held) this.scroller.reveal(at);
  }

  /** Brings a byte of the whole text into sight. */
  reveal(byte) {
    this.scroller.reveal(Math.max(0, Math.min(byte - this.model.base, this.model.size)));
  }

  #toolbar() {
    const switched = (this.switched = this.#effective);
    const choose = (key, choices) =>
      switches(switched, key, choices, () => {
        this.settings[key] = switched[key];
        this.#redraw();
      });
    this.summary = el("span", "summary");
    this.jumps = [
      button("jump", "‹", "Previous disagreement (Shift+N)", () => this.#jump(-1)),
      button("jump", "Next ›", "Next disagreement (N)", () => this.#jump(1)),
    ];
    this.jumps[0].setAttribute("aria-label", "Previous disagreement");
    const comparing = (node) => (node.classList.add("comparing"), node);
    return el(
      "div",
      "toolbar",
      choose("pieces", { Text: [false, "Tokens painted over the text"], Pieces: [true, "A chip per token"] }),
      comparing(choose("stacked", { Columns: [false, "Side by side"], Stacked: [true, "Line under line"] })),
      choose("blanks", { "White space": [true, "Mark spaces, tabs and line ends"] }),
      comparing(choose("differences", { Disagreements: [true, "Mark where the tokenizers disagree"] })),
      (this.menu = colourMenu(this.settings, () => this.#redraw())),
      el("div", "ending", this.summary, comparing(el("div", "switches", ...this.jumps))),
    );
  }

  #redraw() {
    const [model, settings] = [this.model, this.#effective];
    for (const [name, on] of Object.entries(settings)) this.frame.classList.toggle(name, on === true);
    this.menu.hidden = !!model.shading;
    this.frame.classList.toggle("labelled", !!model.shading?.title);
    colour(model, model.shading ? "shading" : settings.colouring);
    update(this.legend, legend(model, settings.differences));
    this.scroller.show(model, settings);
    this.onChange?.();
  }

  #tokenSubject(lane, token) {
    return { lane, token, start: lane.start[token], end: lane.end[token] };
  }

  /** The token on a byte, else the loss there, else the last token. */
  #subjectNear(lane, byte) {
    const token = lane.tokensIn(byte, byte + 1).find((token) => !lane.inserted(token));
    if (token !== undefined) return this.#tokenSubject(lane, token);
    if (lane.fate[byte]) return { lane, ...lane.lossAt(byte) };
    return lane.length ? this.#tokenSubject(lane, lane.length - 1) : null;
  }

  #subjectAt(event) {
    const node = event.target.closest(".run, .chip");
    if (!node?.mark) return null;
    const { lane, tokens, start, end } = node.mark;
    if (!tokens.length) return { lane, ...lane.lossAt(lane.lossesIn(start, end)[0].start) };
    if (!node.classList.contains("striped")) return this.#tokenSubject(lane, tokens[0]);
    const { left, width } = node.getBoundingClientRect();
    const across = Math.min(Math.max((event.clientX - left) / width, 0.001), 0.999);
    const share = node.classList.contains("backwards") ? 1 - across : across;
    return this.#tokenSubject(lane, tokens[Math.floor(share * tokens.length)]);
  }

  /** The pinned token in the new model, if an edit left it where it was. */
  #survivor(old) {
    const lane = old && this.model.lanes.find(({ name }) => name === old.lane.name);
    if (!lane || old.token === undefined || old.token >= lane.length) return null;
    const same = lane.start[old.token] === old.start && lane.piece(old.token).id === old.lane.piece(old.token).id;
    return same ? this.#tokenSubject(lane, old.token) : null;
  }

  #point(subject) {
    const old = this.pointed;
    if (["lane", "token", "start"].every((key) => subject?.[key] === old?.[key])) return;
    this.pointed = subject;
    if (subject) this.tooltip.replaceChildren(...tooltipContent(this.model, subject));
    this.#highlight();
  }

  #pin(subject) {
    this.held = subject;
    this.cursor = subject ?? this.cursor;
    this.pinned.hidden = !subject;
    if (subject) {
      const close = button("close", "✕", "Unpin (Escape)", () => this.#pin(null));
      close.setAttribute("aria-label", "Unpin");
      const [title, panes] = pinnedContent(this.model, subject);
      if (this.onExplain && this.model.explains && subject.token !== undefined) {
        title.append(button("why", "Why this token?", "Explain it (W)", () => this.onExplain(subject)));
      }
      this.pinned.replaceChildren(close, title, panes);
    }
    this.onChange?.();
    this.#highlight();
  }

  #goTo(subject, pin = false) {
    if (!subject) return;
    this.cursor = subject;
    this.scroller.reveal(subject.start);
    if (pin) this.#pin(subject);
    else this.#point(subject);
  }

  /** Lights the subject in its own lane, and the same text in the others. */
  #highlight() {
    const overlaps = (mark, span) => !!span && mark.start < span.end && span.start < mark.end;
    const holds = (mark, subject) =>
      mark.lane === subject?.lane &&
      (subject.token === undefined ? overlaps(mark, subject) : mark.tokens.includes(subject.token));
    let anchor = null;
    for (const node of this.scroller.marks()) {
      const { mark } = node;
      const pointed = holds(mark, this.pointed);
      if (pointed) anchor ??= node;
      node.classList.toggle("pointed", pointed);
      node.classList.toggle("linked", mark.lane !== this.pointed?.lane && overlaps(mark, this.pointed));
      node.classList.toggle("held", holds(mark, this.held));
      node.classList.toggle("current", overlaps(mark, this.difference));
    }
    // The pinned panel already says all that the tooltip would.
    this.tooltip.hidden = !anchor || ["lane", "token", "start"].every((key) => this.pointed[key] === this.held?.[key]);
    if (!this.tooltip.hidden) this.#placeTooltip(anchor.getBoundingClientRect());
  }

  #placeTooltip(beside) {
    const { offsetWidth, offsetHeight, style } = this.tooltip;
    const outer = this.root.getBoundingClientRect();
    const floor = this.pinned.hidden ? innerHeight : Math.min(innerHeight, this.pinned.getBoundingClientRect().top);
    const below = beside.bottom + offsetHeight + 16 < floor && !this.switched.stacked;
    style.left = `${Math.max(0, Math.min(beside.left - outer.left, outer.width - offsetWidth))}px`;
    style.top = `${(below ? beside.bottom + 8 : beside.top - offsetHeight - 8) - outer.top}px`;
  }

  #jump(step) {
    const { differenceStart: starts, differenceEnd: ends, lanes } = this.model;
    if (!starts.length) return;
    const next = lowerBound(starts, this.scroller.firstByteInSight());
    const from = this.difference?.number ?? (step > 0 ? next - 1 : next);
    const number = (from + step + starts.length) % starts.length;
    this.difference = { number, start: starts[number], end: ends[number] };
    this.summary.textContent = `Disagreement ${grouped(number + 1)} of ${grouped(starts.length)}`;
    this.cursor = this.#subjectNear(this.cursor?.lane ?? lanes[0], starts[number]);
    this.#point(null);
    this.scroller.reveal(starts[number]);
  }

  /** The next token or stretch of lost text. */
  #neighbour({ lane, token, start, end }, step) {
    const next = token === undefined ? lowerBound(lane.start, end) - (step < 0 ? 1 : 0) : token + step;
    const exists = next >= 0 && next < lane.length;
    const gap = step > 0 ? end < (exists ? lane.start[next] : this.model.size) : start > (exists ? lane.reach[next] : 0);
    const byte = step > 0 ? end : start - 1;
    if (gap && lane.fate[byte] && this.model.fates[lane.fate[byte]] !== "separator") return this.#subjectNear(lane, byte);
    return exists ? this.#tokenSubject(lane, next) : null;
  }

  #press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { lanes, size } = this.model;
    const here = this.cursor ?? this.#subjectNear(lanes[0], this.scroller.firstByteInSight());
    if (!here) return;
    const along = (step) => this.#goTo(this.cursor ? this.#neighbour(here, step) : here);
    const across = (step) =>
      this.#goTo(this.#subjectNear(lanes.at((here.lane.number + step) % lanes.length), here.start));
    const action = {
      ArrowRight: () => along(1),
      ArrowLeft: () => along(-1),
      ArrowDown: () => across(1),
      ArrowUp: () => across(-1),
      Home: () => this.#goTo(this.#subjectNear(here.lane, 0)),
      End: () => this.#goTo(this.#subjectNear(here.lane, size)),
      Enter: () => this.#goTo(here, true),
      Escape: () => (this.#pin(null), this.#point(null)),
      w: () => this.model.explains && here.token !== undefined && this.onExplain?.(here),
      n: () => this.#jump(1),
      N: () => this.#jump(-1),
    }[event.key === " " ? "Enter" : event.key];
    if (!action) return;
    // With nothing pinned, Escape is also for the page around the view.
    if (event.key !== "Escape" || this.held) {
      event.preventDefault();
      event.stopPropagation();
    }
    action();
  }
}
