// The connection to widget.py: requests, and their answers.

const ARRAY_TYPES = { float32: Float32Array, uint8: Uint8Array, uint32: Uint32Array };

/** The reverse of widget.py's `_serialise`: each reference to a buffer becomes a typed array. */
function deserialise(value, buffers) {
  if (Array.isArray(value)) return value.map((item) => deserialise(item, buffers));
  if (value === null || typeof value !== "object") return value;
  if ("buffer" in value) {
    const view = buffers[value.buffer];
    const bytes = view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength);
    return new ARRAY_TYPES[value.type](bytes);
  }
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, deserialise(item, buffers)]));
}

function randomId() {
  return Math.random().toString(36);
}

/**
 * Returns `ask(name, ...values)`, which calls `ask_NAME` of session.py and promises its answer.
 * `onPress` is called when Python presses a button. The session ends when `signal` is aborted.
 */
export function connect(model, onPress, signal) {
  const session = randomId();
  const pending = new Map();
  const onMessage = (message, buffers) => {
    if (message.press) return onPress(message.press);
    const promise = pending.get(message.id);
    pending.delete(message.id);
    if ("error" in message) promise?.reject(Object.assign(new Error(message.error), { reached: message.reached }));
    else promise?.resolve(deserialise(message.answer, buffers));
  };
  model.on("msg:custom", onMessage);
  signal.addEventListener("abort", () => {
    model.off("msg:custom", onMessage);
    model.send({ session, ask: "leave" });
  });
  return (ask, ...values) =>
    new Promise((resolve, reject) => {
      const id = randomId();
      pending.set(id, { resolve, reject });
      try {
        model.send({ id, session, ask, with: values });
      } catch {
        reject(new Error("The connection to Python is lost. Reload the page, or run the cell again."));
      }
    });
}
