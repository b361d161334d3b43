// Connects the token view to Streamlit. It reports `idle` when it is time for slower work:
// the whole of a long text, and then the tabs below.

const PAUSE_MS = 350;
const mounts = new WeakMap();

/** Of a long text, the header tells: it has a serial number. */
function isSame(old, data) {
  const headerSize = new DataView(data.buffer, data.byteOffset).getUint32(0, true);
  return old?.length === data.length && data.subarray(0, headerSize + 1e6).every((byte, at) => byte === old[at]);
}

/** Takes the server's state of the view once for each revision, and from then on reports changes. */
function keepInStep(mount, { revision, state }, setStateValue) {
  const { view } = mount;
  if (mount.revision === revision) return;
  view.state = state;
  Object.assign(mount, { revision, reported: JSON.stringify(view.state) });
  view.onChange = () => {
    clearTimeout(mount.stateTimer);
    mount.stateTimer = setTimeout(() => {
      const now = JSON.stringify(view.state);
      if (now !== mount.reported) setStateValue("state", { revision, state: view.state });
      mount.reported = now;
    }, PAUSE_MS / 2);
  };
}

export default function ({ parentElement, data, setStateValue }) {
  if (!mounts.has(parentElement)) mounts.set(parentElement, { view: new TokenView(parentElement) });
  const mount = mounts.get(parentElement);
  const { view } = mount;
  view.onExplain = ({ lane, token, start }) =>
    setStateValue("explain", { name: lane.name, id: lane.piece(token).id, start: view.model.base + start, at: Date.now() });
  const stop = () => clearTimeout(mount.timer);
  if (isSame(mount.data, data)) return stop;
  mount.data = data;

  const previous = view.model;
  view.show(data);
  const { excerpt, focus, restore, serial, typed, size } = view.model;
  if (focus !== undefined && serial !== previous?.serial) view.reveal(focus);
  if (restore && !excerpt) keepInStep(mount, restore, setStateValue);

  const report = () => {
    setStateValue("idle", { at: Date.now() });
    if (excerpt) mount.timer = setTimeout(report, PAUSE_MS);
  };
  stop();
  const current = view.model;
  requestAnimationFrame(() => {
    if (view.model !== current) return;
    mount.timer = setTimeout(() => {
      // For tests and benchmarks: what is on the screen now.
      Object.assign(view.root.dataset, { painted: serial, bytes: size, whole: !excerpt });
      if (serial) mount.timer = setTimeout(report, excerpt && !typed ? 0 : PAUSE_MS);
    });
  });
  return stop;
}
