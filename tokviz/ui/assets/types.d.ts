// The messages between the browser and the store, and what the client uses of the untyped scripts.

type Action = { type: string; [field: string]: unknown };
type NumberedAction = Action & { number: number };

/** A history entry's id, and its address. */
interface Place {
  entry: string;
  page: string;
  query: string;
}

/** A loss has no id. `repeat` counts the tokens before it that have the same start and id. */
type Pin = [lane: string | number, start: number, id: number | null, repeat?: number];

interface ViewState {
  pin?: Pin;
  [setting: string]: unknown;
}

interface Welcome {
  type: "welcome";
  visitor: string;
  tab: string;
  /** Whether the server still knew this page load. */
  resumed: boolean;
  earlier: string[];
}

interface StateUpdate extends Place {
  type: "state";
  version: number;
  acknowledged: number;
  view: ViewState;
  /** That of the tokens which this state asks for. */
  serial: number;
  /** Only where it replaces the editor's. */
  text?: { revision: string; value: string };
  /** The id of Streamlit's last run, if the page has to be drawn again. */
  redraw_after: string | null;
}

interface TokensUpdate {
  type: "tokens";
  serial: number;
  /** Changes with the text. */
  text: number;
  /** The byte at which the text last changed. */
  focus: number;
}

type Update = Welcome | StateUpdate | TokensUpdate | { type: "download"; name: string };

interface ConnectionListener {
  hello(): object;
  receive(update: Update, data: Uint8Array<ArrayBuffer>): void;
  lost(): void;
}

/** What Streamlit passes to a component. */
interface Component<Data> {
  parentElement: ShadowRoot;
  data: Data;
  setStateValue(name: string, value: unknown): void;
}

interface TextBoxData {
  action: string;
  id: string;
  label: string;
  placeholder: string;
  value: string;
  serial: number;
  acknowledged: number;
  limit: number;
}

// text_buffer.js and editor.js

declare function spliceBetween(
  before: string,
  after: string,
): { from: number; to: number; insert: string };

declare class Editor {
  constructor(parent: ParentNode, onChange: () => void);
  root: HTMLElement;
  area: HTMLTextAreaElement;
  buffer: { text: string };
  limit: number;
  load(text: string, undoable?: boolean): void;
}

// render/web/view.js

interface Lane {
  number: number;
  piece(token: number): { id: number };
  repeat(token: number): number;
}

declare class TokenView {
  constructor(parent: ParentNode);
  root: HTMLElement;
  frame: HTMLElement;
  model: { keys: string[]; base: number; size: number; excerpt: object | null };
  state: ViewState;
  onChange: () => void;
  onExplain: (subject: { lane: Lane; token: number; start: number }) => void;
  show(packed: Uint8Array): void;
  reveal(byte: number): void;
}
