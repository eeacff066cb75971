// Questions to widget.py, and its answers.

const ARRAYS = { float32: Float32Array, uint8: Uint8Array, uint32: Uint32Array };

function unpacked(value, buffers) {
  if (Array.isArray(value)) return value.map((item) => unpacked(item, buffers));
  if (value === null || typeof value !== "object") return value;
  if ("buffer" in value) {
    const view = buffers[value.buffer];
    return new ARRAYS[value.type](view.buffer.slice(view.byteOffset, view.byteOffset + view.byteLength));
  }
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, unpacked(item, buffers)]));
}

/** Returns `ask(question, ...with)`, which promises the answer. `onPress` hears of buttons pressed from outside. */
export function connect(model, onPress, signal) {
  const [waiting, showing] = [new Map(), Math.random().toString(36)];
  const hear = (message, buffers) => {
    if (message.press) return onPress(message.press);
    const promise = waiting.get(message.id);
    waiting.delete(message.id);
    if ("error" in message) promise?.reject(Object.assign(new Error(message.error), { reached: message.reached }));
    else promise?.resolve(unpacked(message.answer, buffers));
  };
  model.on("msg:custom", hear);
  signal.addEventListener("abort", () => {
    model.off("msg:custom", hear);
    model.send({ showing, ask: "leave" });
  });
  return (ask, ...values) =>
    new Promise((resolve, reject) => {
      const id = Math.random().toString(36);
      waiting.set(id, { resolve, reject });
      try {
        model.send({ id, showing, ask, with: values });
      } catch {
        reject(new Error("The line to Python is down. Reload the page, or run the cell again."));
      }
    });
}
