// The address bar and the browser's history. Each entry has an id, under which the store keeps
// what was on the screen.

/** Rewriting the address would slow each keystroke down, so it waits for a pause this long. */
const REWRITE_MS = 250;

class Address {
  #root = new URL(".", location.href);
  #wanted = "";
  #timer = 0;

  /** @param {() => void} onTravel Called after Back or Forward. */
  constructor(onTravel) {
    // Streamlit has its own idea of the page, which must not add entries. In Chromium, its listener
    // still comes before this one, and runs the whole script.
    history.pushState = history.replaceState = () => {};
    /** @param {PopStateEvent} event */
    const travelled = (event) => {
      event.stopImmediatePropagation();
      this.#wanted = "";
      onTravel();
    };
    addEventListener("popstate", travelled, { capture: true });
    // If the address is rewritten while a reload is under way, Chromium drops the entry's id.
    addEventListener("beforeunload", () => clearTimeout(this.#timer));
  }

  /** @returns {Place} */
  get place() {
    return {
      entry: history.state?.tokviz ?? "",
      page: location.pathname.slice(this.#root.pathname.length),
      query: location.search.slice(1),
    };
  }

  /**
   * Shows where the store is.
   * @param {Place} place
   * @param {boolean} arrived Whether the browser came to this entry itself, so that none is added.
   */
  show({ entry, page, query }, arrived) {
    const url = new URL(`${page === "inspect" ? "" : page}${query && "?"}${query}`, this.#root);
    if (entry === this.place.entry) {
      if (url.href === this.#wanted) return;
      this.#wanted = url.href;
      clearTimeout(this.#timer);
      this.#timer = setTimeout(() => this.#rewrite(), REWRITE_MS);
      return;
    }
    this.#rewrite();
    const write = arrived ? History.prototype.replaceState : History.prototype.pushState;
    write.call(history, { tokviz: entry }, "", url);
  }

  #rewrite() {
    if (this.#wanted && this.#wanted !== location.href) {
      History.prototype.replaceState.call(history, history.state, "", this.#wanted);
    }
    this.#wanted = "";
  }
}
