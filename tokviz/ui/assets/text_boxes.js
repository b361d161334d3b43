// The boxes that users type long text into. Each sends every change at once, and lasts as long as
// the page does, whatever Streamlit draws. So a click elsewhere loses neither text nor Undo.

/** The browser's storage is small, so only the server keeps a longer text over a reload. */
const STORED_UP_TO = 200_000;
const TEXT_KEY = "tokviz-text";
const TEXT_ENTRY_KEY = "tokviz-text-entry";
const TEXT_REVISION_KEY = "tokviz-text-revision";

/** The editor of the Inspect page. It sends each change as one splice. */
class MainText {
  /** That of the server's text, which the splices change. Empty until the text has come. */
  revision = "";
  #sent = "";

  /**
   * @param {(action: Action) => void} send
   * @param {number} limit In bytes.
   */
  constructor(send, limit) {
    this.editor = new Editor(new DocumentFragment(), () => {
      const { text } = this.editor.buffer;
      send({ type: "edit_text", revision: this.revision, ...spliceBetween(this.#sent, text) });
      this.#sent = text;
      this.#store();
    });
    this.editor.limit = limit;
  }

  /**
   * Returns what the server needs if it has lost the text, or the last keystrokes.
   * @param {string} entry The current history entry.
   */
  hello(entry) {
    if (this.revision) return { text: this.#sent, text_entry: entry, revision: this.revision };
    const stored = (/** @type {string} */ key) => sessionStorage.getItem(key);
    return {
      text: stored(TEXT_KEY),
      text_entry: stored(TEXT_ENTRY_KEY),
      text_revision: stored(TEXT_REVISION_KEY),
    };
  }

  /**
   * Puts the texts from before a reload into the Undo history.
   * @param {string[]} texts The latest last.
   */
  startFrom(texts) {
    if (this.revision) return;
    for (const text of texts) this.#load(text);
  }

  /** @param {StateUpdate} state */
  receive({ text, entry }) {
    if (sessionStorage.getItem(TEXT_ENTRY_KEY) !== entry) {
      sessionStorage.setItem(TEXT_ENTRY_KEY, entry);
    }
    if (!text) return;
    this.#load(text.value);
    this.revision = text.revision;
    this.#store();
    sessionStorage.setItem(TEXT_REVISION_KEY, text.revision);
  }

  /** @param {string} text */
  #load(text) {
    const { editor } = this;
    const isFirst = !editor.root.dataset.ready;
    if (isFirst || text !== editor.buffer.text) editor.load(text, !isFirst);
    editor.root.dataset.ready = "true";
    this.#sent = text;
  }

  #store() {
    if (this.#sent.length > STORED_UP_TO) sessionStorage.removeItem(TEXT_KEY);
    else sessionStorage.setItem(TEXT_KEY, this.#sent);
  }
}

/** A smaller editor, such as a chat message. It keeps CR too, and sends its whole text. */
class TextBox {
  /** The number of the action with its last change. */
  #lastSent = 0;
  #serial = 0;

  /**
   * @param {TextBoxData} data
   * @param {(action: Action) => number} send Returns the action's number.
   */
  constructor({ action, id, label, placeholder, value, limit }, send) {
    this.editor = new Editor(new DocumentFragment(), () => {
      this.#lastSent = send({ type: action, id, value: this.editor.buffer.text });
    });
    const { area, root } = this.editor;
    this.editor.limit = limit;
    this.editor.load(value, false);
    root.className = "box";
    area.placeholder = placeholder;
    area.setAttribute("aria-label", label);
  }

  /**
   * Takes the store's text, unless that is older than what was typed here.
   * @param {TextBoxData} data
   */
  receive({ value, acknowledged, serial }) {
    if (serial < this.#serial) return;
    this.#serial = serial;
    if (acknowledged >= this.#lastSent && value !== this.editor.buffer.text)
      this.editor.load(value);
  }

  /** Stops waiting for changes that a restarted server will never acknowledge. */
  forgetSent() {
    this.#lastSent = 0;
  }
}
