// The browser's half of the app: one client for as long as the page is loaded. It sends what the
// user does outside Streamlit's widgets to the store, and has Streamlit draw the page again when
// the store has changed. docs/architecture.md describes the whole.

/** Drawing the page would slow typing down, so it waits for a pause this long. */
const TYPING_PAUSE_MS = 300;
/** It waits at most this long for tokens, which would have to share the processor with it. */
const TOKENS_FIRST_MS = 2000;
const VISITOR_KEY = "tokviz-visitor";
const TAB_KEY = "tokviz-tab";
/** The name of the owner's key, in its cookie and in `localStorage`. access.py says why it moves. */
const OWNER_KEY = "tokviz-owner-key";

class Client {
  #pageLoad = crypto.getRandomValues(new Uint32Array(4)).join("-");
  #connection = new Connection(this);
  #address = new Address(() => this.#travel());
  #view = new LiveView(
    (action) => this.#send(action),
    () => this.#askForRerun(),
  );
  #drops = new Drops(() => this.#mark());
  #text;
  /** @type {Map<string, TextBox>} */
  #boxes = new Map();
  /** @type {WeakMap<HTMLElement, Set<ShadowRoot>>} The components that each box was given to. */
  #parents = new WeakMap();
  /** @type {StateUpdate | undefined} */
  #state;
  /** The version of the store that Streamlit's elements show. */
  #drawn = { version: 0, serial: 0 };
  /** The number of the action with the last Back or Forward, or 0 after a hello. Else null. */
  #arrival = /** @type {number | null} */ (0);
  /** @type {HTMLElement[]} Buttons whose click waits for the actions before it. */
  #heldClicks = [];
  /** @type {EventTarget | undefined} What last got the focus or a click. */
  #lastUsed;
  #welcomedAt = 0;
  #quietFrom = 0;
  #rerunTimer = 0;
  #rerunAskedAfter = "";
  #rerun = () => {};

  /** @param {number} textLimit In bytes. */
  constructor(textLimit) {
    storeOwnerKey();
    this.#text = new MainText((action) => this.#sendTyped(action), textLimit);
    keepMenusOpenWhileUploading(); // Its listener for clicks has to come first.
    addEventListener("beforeinput", emptyTheSelectBox, { capture: true });
    addEventListener("click", (event) => this.#click(event), { capture: true });
    for (const type of ["pointerdown", "focusin"]) {
      addEventListener(type, (event) => this.#completeLink(event), { capture: true });
      addEventListener(type, (event) => this.#noteUse(event), { capture: true });
    }
    // A page that the browser has kept in its back/forward cache has lost its sockets.
    addEventListener("pageshow", (event) => event.persisted && location.reload());
  }

  // Called by the components in widgets/components.py.

  /** @param {Component<{ ticket: string }>} component */
  connect({ data, setStateValue }) {
    this.#rerun = () => setStateValue("rerun", performance.now());
    this.#connection.open(data.ticket);
    this.#drops.ticket = data.ticket;
  }

  /** @param {Component<{ version: number, serial: number }>} component The last element of each run. */
  drawn({ data }) {
    if (data.serial > this.#drawn.serial) this.#drawn = data;
    this.#mark();
  }

  /** @param {Component<null>} component */
  editor({ parentElement }) {
    return this.#adopt(parentElement, this.#text.editor.root);
  }

  /** @param {Component<null>} component */
  liveView({ parentElement }) {
    this.#view.mount(parentElement);
    this.#mark();
  }

  /** @param {Component<Uint8Array>} component */
  fixedView({ parentElement, data }) {
    showFixedView(parentElement, data);
  }

  /** @param {Component<TextBoxData>} component */
  textBox({ parentElement, data }) {
    const box = this.#boxes.get(data.id) ?? new TextBox(data, (action) => this.#sendTyped(action));
    this.#boxes.set(data.id, box);
    box.receive(data);
    return this.#adopt(parentElement, box.editor.root);
  }

  // Called by the connection.

  hello() {
    const { place } = this.#address;
    return {
      page_load: this.#pageLoad,
      owner_key: localStorage.getItem(OWNER_KEY),
      visitor: localStorage.getItem(VISITOR_KEY),
      tab: sessionStorage.getItem(TAB_KEY),
      ...place,
      ...this.#text.hello(place.entry),
    };
  }

  /**
   * @param {Update} update
   * @param {Uint8Array<ArrayBuffer>} data
   */
  receive(update, data) {
    if (update.type === "welcome") this.#welcome(update);
    else if (update.type === "state") this.#show(update);
    else if (update.type === "tokens") this.#view.show(update, data);
    else saveFile(update.name, data);
    this.#mark();
    this.#askForRerun();
  }

  lost() {
    this.#mark();
  }

  /**
   * Gives a box to its component, and returns what Streamlit calls when it removes that.
   *
   * While elements shift, as when a chat message is removed, two components can have one box, and
   * be called in either order. So the box goes to the other when the one that holds it is removed.
   * @param {ShadowRoot} parent
   * @param {HTMLElement} box
   */
  #adopt(parent, box) {
    const parents = this.#parents.get(box) ?? new Set();
    this.#parents.set(box, parents.add(parent));
    this.#move(box, parent);
    return () => {
      if (parent.isConnected) return; // Streamlit also calls this for data that was overtaken.
      parents.delete(parent);
      if (box.parentNode === parent) for (const other of parents) this.#move(box, other);
    };
  }

  /**
   * Moves a box, and gives it the focus back if it had that, as after a restart of the server.
   * @param {HTMLElement} box
   * @param {ShadowRoot} parent
   */
  #move(box, parent) {
    if (box.parentNode === parent || !parent.isConnected) return;
    const focused = this.#lastUsed;
    parent.append(box);
    if (focused instanceof HTMLTextAreaElement && box.contains(focused)) {
      focused.focus({ preventScroll: true });
    }
  }

  /** @param {Welcome} welcome */
  #welcome({ visitor, tab, resumed, earlier }) {
    localStorage.setItem(VISITOR_KEY, visitor);
    sessionStorage.setItem(TAB_KEY, tab);
    this.#text.startFrom(earlier);
    this.#rerunAskedAfter = "";
    const hadState = Boolean(this.#state);
    this.#state = undefined;
    this.#welcomedAt = performance.now();
    if (resumed) return;
    this.#arrival = 0;
    if (hadState) this.#drawn = { ...this.#drawn, version: 0 };
    for (const box of this.#boxes.values()) box.forgetSent();
  }

  /** @param {StateUpdate} state */
  #show(state) {
    const { pending } = this.#connection;
    this.#state = state;
    this.#text.receive(state);
    if (!pending.some(({ type }) => type === "set_view")) this.#view.state = state.view;
    if (state.acknowledged >= (this.#arrival ?? 0)) {
      this.#address.show(state, this.#arrival !== null);
      this.#arrival = null;
    }
    if (!pending.length) for (const button of this.#heldClicks.splice(0)) button.click();
  }

  #askForRerun() {
    clearTimeout(this.#rerunTimer);
    const after = this.#state?.redraw_after;
    if (!after || after === this.#rerunAskedAfter) return;
    const wait = this.#earliestRerun() - performance.now();
    if (wait > 0) {
      this.#rerunTimer = setTimeout(() => this.#askForRerun(), wait);
    } else {
      this.#rerunAskedAfter = after;
      this.#rerun();
    }
  }

  /** Tokens come first: those of a new page, and those of what was typed. */
  #earliestRerun() {
    if (this.#view.isStarting && this.#rerunAskedAfter) return this.#welcomedAt + TOKENS_FIRST_MS;
    if (this.#quietFrom && this.#view.isWaiting) return this.#quietFrom + TOKENS_FIRST_MS;
    return this.#quietFrom;
  }

  /** Marks what does not yet show the store's state. app.css fades it. */
  #mark() {
    const { isOpen, pending } = this.#connection;
    const state = this.#state;
    const isSending = pending.length > 0 || this.#drops.sending > 0;
    const isBehind = !state || isSending || this.#drawn.version < state.version;
    const isEdited = pending.some(({ type }) => type !== "set_view" && type !== "ask");
    this.#view.stale = isEdited || this.#view.serial !== state?.serial;
    const status = isOpen ? (isBehind ? "working" : "current") : "offline";
    const { dataset } = document.documentElement;
    if (dataset.tokviz !== status) dataset.tokviz = status;
  }

  /** @param {Action} action */
  #send(action) {
    this.#quietFrom = 0;
    this.#connection.send(action);
    this.#mark();
    return this.#connection.lastNumber;
  }

  /** @param {Action} action */
  #sendTyped(action) {
    const number = this.#send(action);
    this.#quietFrom = performance.now() + TYPING_PAUSE_MS;
    return number;
  }

  /** @param {Event} event */
  #noteUse(event) {
    [this.#lastUsed] = event.composedPath();
  }

  #travel() {
    this.#arrival = this.#send({ type: "return_to", ...this.#address.place });
  }

  /**
   * Gives a link to another page the state's query, in case it is opened in a new tab. If the
   * server wrote that, each change would replace the link, and lose a click that is under way.
   * @param {Event} event
   */
  #completeLink({ target }) {
    if (target instanceof HTMLAnchorElement && target.dataset.page) {
      const query = new URLSearchParams(this.#state?.query);
      const { tokenizer } = target.dataset;
      if (tokenizer) query.set("controls", JSON.stringify({ vocabulary_of: tokenizer }));
      target.search = tokenizer ? String(query) : (this.#state?.query ?? "");
    }
  }

  /** @param {MouseEvent} event */
  #click(event) {
    if (!(event.target instanceof Element)) return;
    const link = event.target.closest("a[data-page]");
    if (link instanceof HTMLElement && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
      event.preventDefault();
      this.#send({ type: "go_to", page: link.dataset.page, tokenizer: link.dataset.tokenizer });
    }
    // In a narrow window, the Data page has the row below the findings that open it.
    if (event.target.closest('[class*="st-key-show-"] button')) {
      document.querySelector(".st-key-row")?.scrollIntoView({ block: "nearest" });
    }
    // Streamlit's buttons use another socket, on which a click could overtake a long paste.
    const button = event.target.closest(".stButton button");
    if (button instanceof HTMLElement && this.#connection.pending.length) {
      event.stopPropagation();
      if (this.#connection.isOpen) this.#heldClicks.push(button);
    }
  }
}

/**
 * Empties a select box before several characters arrive in it at once. Streamlit takes a text that
 * starts with the box's value for that value and more typing, and would keep only the rest.
 * @param {InputEvent} event
 */
function emptyTheSelectBox({ target, data }) {
  const isSelectBox = target instanceof HTMLInputElement && target.matches(".stSelectbox input");
  if (!isSelectBox || (data?.length ?? 0) < 2) return;
  if (target.selectionStart !== 0 || target.selectionEnd !== target.value.length) return;
  // React overrides the element's own setter, and would take this for its own change.
  Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value")?.set?.call(target, "");
  target.dispatchEvent(new Event("input", { bubbles: true }));
}

/** Moves the owner's key from the cookie that the printed address sets into `localStorage`. */
function storeOwnerKey() {
  const key = document.cookie.match(`(?:^|; )${OWNER_KEY}=([^;]+)`)?.[1];
  if (!key) return;
  localStorage.setItem(OWNER_KEY, key);
  // biome-ignore lint/suspicious/noDocumentCookie: the Cookie Store API needs HTTPS.
  document.cookie = `${OWNER_KEY}=; path=/; max-age=0`;
}

/**
 * @param {string} name
 * @param {Uint8Array<ArrayBuffer>} data
 */
function saveFile(name, data) {
  const href = URL.createObjectURL(new Blob([data], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
