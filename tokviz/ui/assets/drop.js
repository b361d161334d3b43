// Sends what is dropped or pasted outside a box, or chosen in the sidebar's menu, to the server.
// state/receiving.py says which of the files it wants, and state/dropping.py opens them.

/** One more than the server takes, so that it can say why it refuses. */
const MOST_FILES = 20_001;
const TAKES_TEXT = "input:not([type=checkbox], [type=radio], [type=range]), textarea";
const TAKES_FILES = '[data-testid="stFileUploaderDropzone"]';

class Drops {
  ticket = "";
  /** How many are on their way. */
  sending = 0;
  #onChange;
  #isOwnDrag = false;

  /** @param {() => void} onChange Called when `sending` changes. */
  constructor(onChange) {
    this.#onChange = onChange;
    addEventListener("dragstart", () => {
      this.#isOwnDrag = true;
    });
    addEventListener("dragend", () => {
      this.#isOwnDrag = false;
    });
    addEventListener("dragover", (event) => this.#showTarget(this.#claim(event)));
    addEventListener("dragleave", (event) => event.relatedTarget || this.#showTarget(false));
    addEventListener("drop", (event) => this.#take(event, event.dataTransfer), { capture: true });
    addEventListener("paste", (event) => this.#take(event, event.clipboardData), { capture: true });
    addEventListener("click", (event) => this.#choose(event));
  }

  /**
   * Tells whether a drag or a paste is the page's, and if so keeps the browser from acting on it.
   * @param {DragEvent | ClipboardEvent} event
   */
  #claim(event) {
    const given = event instanceof DragEvent ? event.dataTransfer : event.clipboardData;
    const [target] = event.composedPath();
    const types = given?.types ?? [];
    // Text that is copied from an office program comes with a picture of itself.
    const hasFiles = types.includes("Files") && !types.includes("text/html");
    const isTaken =
      target instanceof Element && target.closest(hasFiles ? TAKES_FILES : TAKES_TEXT);
    if (isTaken || this.#isOwnDrag || !(hasFiles || types.includes("text/plain"))) return null;
    event.preventDefault();
    event.stopPropagation();
    return hasFiles ? "files" : "text";
  }

  /** @param {unknown} isOver */
  #showTarget(isOver) {
    document.documentElement.toggleAttribute("data-dragging", Boolean(isOver));
  }

  /**
   * @param {DragEvent | ClipboardEvent} event
   * @param {DataTransfer | null} given
   */
  #take(event, given) {
    this.#showTarget(false);
    const kind = this.#claim(event);
    if (!given || !kind) return;
    const text = given.getData("text/plain");
    if (kind === "files") this.#whileSending(this.#upload(filesIn(given), false));
    else if (text.trim()) this.#whileSending(this.#post({ text }));
  }

  /** @param {MouseEvent} event */
  #choose({ target }) {
    const button = target instanceof Element && target.closest('[class*="st-key-choose-f"]');
    if (!button) return;
    const input = Object.assign(document.createElement("input"), { type: "file", multiple: true });
    input.webkitdirectory = button.matches(".st-key-choose-folder");
    input.onchange = () => {
      const files = [...(input.files ?? [])];
      const byPath = new Map(files.map((file) => [file.webkitRelativePath || file.name, file]));
      if (files.length) this.#whileSending(this.#upload(byPath, true));
    };
    input.click();
  }

  /** @param {Promise<unknown>} work */
  async #whileSending(work) {
    const { dataset } = document.documentElement;
    this.sending++;
    dataset.upload = "sending";
    this.#onChange();
    try {
      await work;
      if (this.sending === 1) delete dataset.upload;
    } catch {
      dataset.upload = "failed";
      addEventListener("pointerdown", () => this.sending || delete dataset.upload, { once: true });
    }
    this.sending--;
    this.#onChange();
  }

  /**
   * @param {Map<string, File> | Promise<Map<string, File>>} found By their paths.
   * @param {boolean} stay Whether a tokenizer is only to be added, on the page that is open.
   */
  async #upload(found, stay) {
    const files = await found;
    const sizes = Object.fromEntries([...files].map(([path, file]) => [path, file.size]));
    /** @type {Record<string, number>} */
    const wanted = await this.#post({ sizes, stay, hasData: false });
    const parts = Object.entries(wanted).map(
      ([path, size]) => files.get(path)?.slice(0, size) ?? "",
    );
    if (parts.length) await this.#post({ sizes, stay, hasData: true }, parts);
  }

  /**
   * @param {object} header
   * @param {BlobPart[]} parts
   */
  async #post(header, parts = []) {
    const json = new TextEncoder().encode(JSON.stringify(header));
    const body = new Blob([Uint32Array.of(json.length), json, ...parts]);
    const response = await fetch(`_tokviz/drop?ticket=${this.ticket}`, { method: "POST", body });
    return response.json();
  }
}

/**
 * Returns each dropped file by its path, with those in folders that are not hidden.
 * @param {DataTransfer} given It is emptied as soon as its event is over.
 */
async function filesIn(given) {
  /** @type {Map<string, File>} */
  const files = new Map();
  /** @type {FileSystemEntry[]} */
  const entries = [];
  for (const item of given.items) {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    if (entry?.isDirectory) entries.push(entry);
    else if (file) files.set(file.name, file);
  }
  for (const entry of entries) {
    if (files.size >= MOST_FILES) break;
    if (entry.isDirectory) {
      const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
      /** @returns {Promise<FileSystemEntry[]>} */
      const read = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
      for (let some = await read(); some.length; some = await read()) {
        entries.push(...some.filter(({ name }) => !name.startsWith(".")));
      }
    } else {
      const file = /** @type {FileSystemFileEntry} */ (entry);
      files.set(entry.fullPath.slice(1), await new Promise((...ends) => file.file(...ends)));
    }
  }
  return files;
}
