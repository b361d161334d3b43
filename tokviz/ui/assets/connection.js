// The WebSocket to the store. state/protocol.py reads what is sent here, and state/updates.py and
// channel.py write what is received.

const RECONNECT_MS = 1000;

/** Sends numbered actions, and keeps each until the server has acknowledged it. */
class Connection {
  /** @type {NumberedAction[]} */
  pending = [];
  lastNumber = 0;
  /** Whether the server has answered this socket's hello. */
  isOpen = false;
  /** @type {WebSocket | undefined} */
  #socket;
  #ticket = "";
  #numberAtHello = 0;
  #listener;

  /** @param {ConnectionListener} listener */
  constructor(listener) {
    this.#listener = listener;
  }

  /**
   * Connects, unless this ticket is the one in use. Each Streamlit session has its own.
   * @param {string} ticket
   */
  open(ticket) {
    if (ticket === this.#ticket) return;
    this.#ticket = ticket;
    this.#connect();
  }

  /** @param {Action} action */
  send(action) {
    const numbered = { ...action, number: ++this.lastNumber };
    this.pending.push(numbered);
    if (this.isOpen) this.#socket?.send(JSON.stringify(numbered));
  }

  #connect() {
    const url = new URL(`_tokviz?ticket=${this.#ticket}`, location.href);
    url.protocol = url.protocol.replace("http", "ws");
    this.#socket?.close();
    this.isOpen = false;
    const socket = new WebSocket(url);
    this.#socket = socket;
    socket.binaryType = "arraybuffer";
    const isCurrent = () => socket === this.#socket;
    socket.onopen = () => {
      this.#numberAtHello = this.lastNumber;
      socket.send(JSON.stringify(this.#listener.hello()));
    };
    socket.onmessage = (event) => isCurrent() && this.#receive(event.data);
    socket.onclose = () => {
      if (!isCurrent()) return;
      this.isOpen = false;
      this.#listener.lost();
      setTimeout(() => isCurrent() && this.#connect(), RECONNECT_MS);
    };
  }

  /** @param {ArrayBuffer} frame The size of a JSON header, that header, and data. */
  #receive(frame) {
    const size = new DataView(frame).getUint32(0, true);
    /** @type {Update} */
    const update = JSON.parse(new TextDecoder().decode(new Uint8Array(frame, 4, size)));
    if (update.type === "welcome") {
      // A server that has forgotten this page starts from the hello, which held the whole text.
      if (!update.resumed) this.#forgetUpTo(this.#numberAtHello);
      this.isOpen = true;
      for (const action of this.pending) this.#socket?.send(JSON.stringify(action));
    } else if (update.type === "state") {
      this.#forgetUpTo(update.acknowledged);
    }
    this.#listener.receive(update, new Uint8Array(frame, 4 + size));
  }

  /** @param {number} last */
  #forgetUpTo(last) {
    this.pending = this.pending.filter((action) => action.number > last);
  }
}
