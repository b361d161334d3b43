// The live editor.

// A textarea takes seconds to lay out a megabyte, so a long text is edited a part at a time.
const WHOLE_UP_TO = 12_000;
const PART = 3000;

const MARKUP = `
  <textarea aria-label="Text to tokenize" placeholder="Type or paste any text" dir="auto"
    spellcheck="false" autocapitalize="off" autocomplete="off"></textarea>
  <div class="status">
    <span class="size"></span><span class="refusal" role="alert"></span>
    <span class="pager">
      <button class="previous" aria-label="Previous part">‹</button><span class="part"></span>
      <button class="next" aria-label="Next part">›</button>
    </span>
    <button class="undo">Undo</button><button class="clear">Clear</button>
  </div>`;

const count = (number, noun) => `${number.toLocaleString("en-US")} ${noun}${number === 1 ? "" : "s"}`;
const byteLength = (text) => new TextEncoder().encode(text).length;

class Editor {
  buffer = new TextBuffer();
  part = { from: 0, to: 0 };

  constructor(parent, onChange) {
    this.onChange = onChange;
    this.root = Object.assign(document.createElement("div"), { className: "editor", innerHTML: MARKUP });
    parent.append(this.root);
    const area = (this.area = this.find("textarea"));
    area.oninput = () => this.#typed();
    area.onpaste = (event) => this.#paste(event);
    area.oncopy = area.oncut = (event) => this.#copy(event);
    area.onkeydown = (event) => this.#press(event);
    area.onbeforeinput = (event) => {
      this.allSelected = this.#selection().all;
      if (!event.inputType.startsWith("history")) return;
      event.preventDefault();
      this.#travel(event.inputType === "historyUndo");
    };
    this.find(".undo").onclick = () => this.#travel(true);
    this.find(".clear").onclick = () => (this.load(""), this.onChange(), area.focus());
    this.find(".previous").onclick = () => this.#show(this.part.from - PART, this.part.from);
    this.find(".next").onclick = () => this.#show(this.part.to);
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  load(text, undoable = true) {
    if (undoable) this.buffer.replace(0, this.buffer.text.length, text);
    else this.buffer.text = text;
    this.#show(0);
  }

  /** Fills the textarea with the whole text, or with the part of a long one that starts here. */
  #show(start, end = start + PART) {
    const { text } = this.buffer;
    const whole = (at) => {
      const inside = Math.max(0, Math.min(at, text.length));
      const splits = text.codePointAt(inside - 1) > 0xffff || text.startsWith("\r\n", inside - 1);
      return inside && splits ? inside + 1 : inside;
    };
    const long = text.length > WHOLE_UP_TO;
    this.part = { from: long ? whole(start) : 0, to: long ? whole(end) : text.length };
    this.area.value = this.shown = displayed(text.slice(this.part.from, this.part.to));
    this.area.setSelectionRange(0, 0);
    this.area.scrollTop = 0;
    this.#status();
  }

  #status(refusal = "") {
    const { text } = this.buffer;
    const { from, to } = this.part;
    const lineEnds = text.includes("\r\n") ? " · CR LF kept" : "";
    this.find(".size").textContent = count(byteLength(text), "byte") + lineEnds;
    this.find(".refusal").textContent = refusal;
    this.find(".pager").hidden = to - from === text.length;
    this.find(".part").textContent = `Editing part ${Math.round(from / PART) + 1} of ${Math.ceil(text.length / PART)}`;
    this.find(".previous").disabled = from === 0;
    this.find(".next").disabled = to === text.length;
    this.find(".undo").disabled = !this.buffer.canUndo;
  }

  /** Selecting all of a part means the whole text. */
  #selection() {
    const { selectionStart, selectionEnd } = this.area;
    if (selectionEnd && selectionEnd - selectionStart === this.shown.length) {
      return { from: 0, to: this.buffer.text.length, all: true };
    }
    const [from, to] = [selectionStart, selectionEnd].map((at) => this.buffer.advance(this.part.from, at));
    return { from, to, all: false };
  }

  #typed() {
    const { area, buffer } = this;
    const { value, selectionEnd } = area;
    const splice = spliceBetween(this.shown, value, value.length - selectionEnd);
    const [from, to] = [splice.from, splice.to].map((at) => buffer.advance(this.part.from, at));
    if (this.allSelected) {
      buffer.replace(0, buffer.text.length, value);
      this.part = { from: 0, to: value.length };
    } else {
      buffer.replace(from, to, splice.insert, true);
      this.part.to += splice.insert.length - (to - from);
    }
    this.allSelected = false;
    this.shown = value;
    // An LF typed after a lone CR joins it, and dropped text can outgrow the textarea.
    const inStep = value === displayed(buffer.text.slice(this.part.from, this.part.to));
    this.onChange();
    if (inStep && value.length <= 2 * WHOLE_UP_TO) this.#status();
    else this.#showAround(from + splice.insert.length);
  }

  #paste(event) {
    event.preventDefault();
    const pasted = event.clipboardData.getData("text/plain");
    const { from, to } = this.#selection();
    const { text } = this.buffer;
    if (byteLength(text.slice(0, from) + pasted + text.slice(to)) > this.limit) {
      return this.#status(`Not pasted: the text would pass the limit of ${this.limit / 1e6} MB.`);
    }
    if (!pasted) return;
    this.buffer.replace(from, to, pasted);
    this.#showAround(pasted.length > WHOLE_UP_TO ? from : from + pasted.length);
    this.onChange();
  }

  #copy(event) {
    const { from, to } = this.#selection();
    if (from === to) return;
    event.preventDefault();
    event.clipboardData.setData("text/plain", this.buffer.text.slice(from, to));
    if (event.type !== "cut") return;
    this.buffer.replace(from, to, "");
    this.#showAround(from);
    this.onChange();
  }

  #press(event) {
    const key = event.key.toLowerCase();
    if (!(event.ctrlKey || event.metaKey) || event.altKey || (key !== "z" && key !== "y")) return;
    event.preventDefault();
    this.#travel(key === "z" && !event.shiftKey);
  }

  #travel(back) {
    const caret = back ? this.buffer.undo() : this.buffer.redo();
    if (caret === undefined) return;
    this.#showAround(caret);
    this.onChange();
  }

  #showAround(caret) {
    const { area } = this;
    const { scrollTop } = area;
    this.#show(caret - PART / 2, Math.max(PART, caret + PART / 2));
    const at = displayed(this.buffer.text.slice(this.part.from, caret)).length;
    area.scrollTop = scrollTop;
    area.setSelectionRange(at, at);
    if (!area.matches(":focus")) return;
    area.blur(); // focusing scrolls to the caret
    area.focus();
  }
}
