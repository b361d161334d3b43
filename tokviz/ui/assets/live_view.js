// The token view of the Inspect page. Its tokens come over the connection, with no Streamlit rerun,
// and its settings and its pin are the store's.

/** Stale tokens fade, but not in the moment between a keystroke and its tokens. */
const FADE_AFTER_MS = 200;

class LiveView {
  /** @type {TokenView | undefined} */
  #view;
  /** @type {{ update: TokensUpdate, packed: Uint8Array } | undefined} */
  #tokens;
  /** @type {ViewState} The store's settings and pin. */
  #wanted = {};
  /** @type {ViewState} What the view made of them. A pin is not shown while its token is not. */
  #shown = {};
  #isUpdating = false;
  #isStale = true;
  #fadeTimer = 0;
  #hasPainted = false;
  #send;
  #onPainted;

  /**
   * @param {(action: Action) => void} send
   * @param {() => void} onPainted Called once tokens are on the screen.
   */
  constructor(send, onPainted) {
    this.#send = send;
    this.#onPainted = onPainted;
  }

  /** The serial of the request that the tokens in sight answer. */
  get serial() {
    return this.#tokens?.update.serial;
  }

  /** Whether the first tokens have come, and are not yet on the screen. */
  get isStarting() {
    return Boolean(this.#tokens) && !this.#hasPainted;
  }

  /** Whether it is on the page, and still lacks the tokens of the whole text. */
  get isWaiting() {
    const view = this.#view;
    return Boolean(view?.root.isConnected && (this.#isStale || view.model?.excerpt));
  }

  /** @param {ShadowRoot} parent */
  mount(parent) {
    if (this.#view?.root.parentNode === parent) return;
    const view = new TokenView(parent);
    this.#view = view;
    view.frame.hidden = true;
    view.onChange = () => this.#isUpdating || this.#sendChanges(view);
    view.onExplain = ({ lane, token, start }) => {
      if (this.#isStale) return;
      const { keys, base } = view.model;
      const place = [keys[lane.number], base + start, lane.piece(token).id, lane.repeat(token)];
      this.#send({ type: "ask", token: place });
    };
    this.#paint(false);
  }

  /**
   * @param {TokensUpdate} update
   * @param {Uint8Array} packed
   */
  show(update, packed) {
    const isNewText = update.text !== this.#tokens?.update.text;
    this.#tokens = { update, packed };
    this.#paint(isNewText);
  }

  /** @param {ViewState} state */
  set state(state) {
    if (!Object.keys(changesBetween(this.#wanted, state)).length) return;
    this.#wanted = state;
    this.#update(() => {});
  }

  /** @param {boolean} isStale Whether the tokens in sight are of an earlier text or options. */
  set stale(isStale) {
    this.#isStale = isStale;
    const root = this.#view?.root;
    if (!root || root.getAttribute("aria-busy") === String(isStale)) return;
    root.setAttribute("aria-busy", String(isStale));
    clearTimeout(this.#fadeTimer);
    if (isStale) this.#fadeTimer = setTimeout(() => root.classList.add("faded"), FADE_AFTER_MS);
    else root.classList.remove("faded");
  }

  /** @param {boolean} isNewText */
  #paint(isNewText) {
    const [view, tokens] = [this.#view, this.#tokens];
    if (!view?.root.isConnected || !tokens) return;
    this.#update(() => {
      view.show(tokens.packed);
      if (isNewText) view.reveal(tokens.update.focus);
    }, true);
    const { model } = view;
    const painted = `${tokens.update.serial}${model.excerpt ? " excerpt" : ""}`;
    // For tests and benchmarks: what is on the screen, once the frame has been drawn.
    const record = () => {
      if (view.model !== model) return;
      Object.assign(view.root.dataset, { bytes: model.size, whole: !model.excerpt, painted });
      this.#hasPainted = true;
      this.#onPainted();
    };
    requestAnimationFrame(() => setTimeout(record));
  }

  /**
   * Changes the view and gives it the store's state, without taking either for the user's doing.
   * @param {() => void} change
   * @param {boolean} loadsTokens
   */
  #update(change, loadsTokens = false) {
    const view = this.#view;
    if (!view?.root.isConnected || !(loadsTokens || view.model)) return;
    this.#isUpdating = true;
    try {
      change();
      const { pin, ...settings } = this.#wanted;
      const lane = pin ? view.model.keys.indexOf(String(pin[0])) : -1;
      /** @type {ViewState} */
      const wanted = pin && lane >= 0 ? { ...settings, pin: inLane(lane, pin) } : settings;
      if (Object.keys(changesBetween(view.state, wanted)).length) view.state = wanted;
      this.#shown = stateByName(view);
    } finally {
      this.#isUpdating = false;
    }
  }

  /** @param {TokenView} view */
  #sendChanges(view) {
    const state = stateByName(view);
    const changes = changesBetween(this.#shown, state);
    if (!Object.keys(changes).length) return;
    this.#shown = state;
    const merged = Object.entries({ ...this.#wanted, ...changes });
    this.#wanted = Object.fromEntries(merged.filter(([, value]) => value !== null));
    this.#send({ type: "set_view", changes });
  }
}

/**
 * Returns the view's state, with the tokenizer's name in the place of the pin's lane number.
 * @param {TokenView} view
 * @returns {ViewState}
 */
function stateByName({ state, model }) {
  const { pin } = state;
  return pin ? { ...state, pin: inLane(model.keys[Number(pin[0])], pin) } : state;
}

/**
 * @param {string | number} lane
 * @param {Pin} pin
 * @returns {Pin}
 */
function inLane(lane, [, ...place]) {
  return [lane, ...place];
}

/**
 * Returns the settings that differ, with null for one that is gone.
 * @param {ViewState} before
 * @param {ViewState} after
 */
function changesBetween(before, after) {
  const keys = Object.keys({ ...before, ...after });
  const changed = keys.filter((key) => JSON.stringify(before[key]) !== JSON.stringify(after[key]));
  return Object.fromEntries(changed.map((key) => [key, after[key] ?? null]));
}

/** @type {WeakMap<ShadowRoot, { view: TokenView, serial: number }>} */
const fixedViews = new WeakMap();

/**
 * Shows tokens that Streamlit sends, such as a witness. The same or older ones change nothing.
 * @param {ShadowRoot} parent
 * @param {Uint8Array} data A serial as a float of 8 bytes, and then the packed tokens.
 */
function showFixedView(parent, data) {
  const serial = new DataView(data.buffer, data.byteOffset).getFloat64(0, true);
  const known = fixedViews.get(parent);
  if (known && known.serial >= serial) return;
  const view = known?.view ?? new TokenView(parent);
  fixedViews.set(parent, { view, serial });
  view.show(data.subarray(8));
}
