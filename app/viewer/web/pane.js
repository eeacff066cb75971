// One run's map: all that moves, and the pointer.
import { h, number, timeOfDay, write } from "./dom.js";
import { AGES, INK, roundDown } from "./palette.js";
import { drawStreets } from "./streets.js";

const CELL_KM = 0.75;
const LOST_SHOWN_MIN = 1.5;
const GOLDEN_ANGLE = 2.39996;
const REACH_PX = 12;

export class Pane {
  /** `onPick` gets a courier or an order, or nothing; `onMove` hears that the camera or the size has changed. */
  constructor(scene, camera, onPick, onMove) {
    Object.assign(this, { scene, camera, targets: [], drawn: "" });
    this.ground = h("canvas");
    this.canvas = h("canvas.agents", { role: "img", "aria-label": `Map of ${scene.label}`, tabindex: 0 });
    this.clock = h("div.clock");
    this.phase = h("div.phase");
    this.ruler = h("div.ruler");
    this.node = h(
      "div.pane",
      {},
      this.ground,
      this.canvas,
      h("div.heading", {}, this.clock, h("div.label", {}, scene.label), this.phase),
      h("div.credit", {}, this.ruler, scene.credit),
    );
    new ResizeObserver(onMove).observe(this.node);
    this.listen(onPick, onMove);
  }

  get view() {
    return this.camera.on(this.node.clientWidth, this.node.clientHeight);
  }

  listen(onPick, onMove) {
    const { canvas, camera } = this;
    let drag = null;
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      drag = { x: event.clientX, y: event.clientY, far: 0 };
    });
    canvas.addEventListener("pointermove", (event) => {
      canvas.style.cursor = drag ? "grabbing" : this.nearest(event) ? "pointer" : "grab";
      if (!drag) return;
      const [right, down] = [event.clientX - drag.x, event.clientY - drag.y];
      drag = { x: event.clientX, y: event.clientY, far: drag.far + Math.hypot(right, down) };
      camera.pan(this.view, right, down);
      onMove();
    });
    canvas.addEventListener("pointerup", (event) => {
      if (drag?.far < 5) onPick(this.nearest(event));
      drag = null;
    });
    canvas.addEventListener("pointercancel", () => (drag = null));
    canvas.addEventListener("wheel", (event) => {
      // In a notebook the wheel scrolls the page, until the map has been clicked.
      const fillsPage = getComputedStyle(canvas.closest(".wm-viewer")).position === "fixed";
      if (!fillsPage && !canvas.matches(":focus") && !event.ctrlKey) return;
      event.preventDefault();
      camera.magnify(this.view, Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : 0.002)), event.offsetX, event.offsetY);
      onMove();
    });
  }

  nearest({ offsetX, offsetY }) {
    let [best, least] = [null, REACH_PX];
    for (const target of this.targets) {
      const distance = Math.hypot(target.x - offsetX, target.y - offsetY);
      if (distance <= least) [best, least] = [target, distance];
    }
    return best && { kind: best.kind, id: best.id };
  }

  /** `picked` is the courier or order on show here, with its `card` once that has come. */
  draw(reel, minute, colouring, showDemand, picked) {
    const { view, scene } = this;
    if (!view.scale) return;
    const size = Math.min(Math.max((view.scale / 75) ** 0.4, 0.8), 2.2);
    if (this.drawn !== (this.drawn = JSON.stringify([view, devicePixelRatio]))) {
      drawStreets(penOf(this.ground, view), view, scene, size);
      const km = roundDown(110 / view.scale);
      this.ruler.style.width = `${km * view.scale}px`;
      write(this.ruler, km < 1 ? `${number(1000 * km)} m` : `${km} km`);
    }
    const pen = penOf(this.canvas, view);
    const [couriers, orders] = [couriersAt(reel, minute, view), ordersAt(reel.orders, minute, view, size)];
    this.targets = [...orders, ...couriers];
    if (showDemand) drawDemand(pen, view, couriers, orders);
    for (const { x, y, age, lost } of orders) {
      if (lost) cross(pen, x, y, 3.5 * size);
      else diamond(pen, x, y, size * (2 + 2.6 * age), AGES[Math.min(Math.floor(age * AGES.length), AGES.length - 1)]);
    }
    for (const { x, y, id, state } of couriers) {
      pen.fillStyle = colouring.legend[colouring.entry(id, state)][0];
      circle(pen, x, y, size * (state === 1 ? 1.9 : 2.5)).fill();
    }
    if (picked?.card) drawRoute(pen, view, picked.card);
    const chosen = this.targets.find(({ kind, id }) => kind === picked?.kind && id === picked.id);
    if (chosen) circle(outline(pen, INK.white, 2), chosen.x, chosen.y, 5 + 3 * size).stroke();

    write(this.clock, timeOfDay(scene, minute));
    const [start, end] = scene.scored;
    write(this.phase, minute < start ? "Warm-up, not scored" : minute > end ? "New orders are no longer scored" : "");
  }
}

function couriersAt({ xy_km: points, state: states, earnings, minute: first }, minute, { scale, left, top }) {
  const [count, found] = [earnings.length, []];
  const frames = states.length / count - 1;
  const position = Math.min((minute - first) * frames, frames - 1e-6);
  const [frame, part] = [Math.floor(position), position % 1];
  for (let id = 0; id < count; id++) {
    const at = frame * count + id;
    if (!states[at]) continue;
    const next = states[at + count] ? at + count : at;
    const [x, y] = [0, 1].map((axis) => points[2 * at + axis] * (1 - part) + points[2 * next + axis] * part);
    found.push({ kind: "courier", id, state: states[at], km: [x, y], x: left + scale * x, y: top - scale * y });
  }
  return found;
}

/** Those that wait, or have just been lost. They are fanned out around their restaurant, so that each can be picked. */
function ordersAt(orders, minute, { scale, left, top }, size) {
  const found = [];
  orders.id.forEach((id, at) => {
    const [placed, until] = [orders.placed_min[at], orders.until_min[at]];
    if (minute < placed || minute > until + orders.lost[at] * LOST_SHOWN_MIN) return;
    const km = [orders.xy_km[2 * at], orders.xy_km[2 * at + 1]];
    const x = left + scale * km[0] + 3 * size ** 2 * Math.cos(id * GOLDEN_ANGLE);
    const y = top - scale * km[1] + 3 * size ** 2 * Math.sin(id * GOLDEN_ANGLE);
    const age = (minute - placed) / (orders.expires_min[at] - placed);
    found.push({ kind: "order", id, km, x, y, age, lost: minute > until });
  });
  return found;
}

function drawDemand(pen, { scale, left, top }, couriers, orders) {
  const cells = new Map();
  const count = ({ km }, change) => {
    const cell = km.map((value) => Math.floor(value / CELL_KM)).join();
    cells.set(cell, (cells.get(cell) ?? 0) + change);
  };
  for (const order of orders) if (!order.lost) count(order, 1);
  for (const courier of couriers) if (courier.state === 1) count(courier, -1);
  const side = scale * CELL_KM;
  for (const [cell, excess] of cells) {
    const [column, row] = cell.split(",").map(Number);
    pen.fillStyle = excess > 0 ? INK.red : INK.blue;
    pen.globalAlpha = 0.6 * Math.sqrt(Math.min(Math.abs(excess) / 12, 1));
    pen.fillRect(left + side * column + 0.5, top - side * (row + 1) + 0.5, side - 1, side - 1);
  }
  pen.globalAlpha = 1;
}

function drawRoute(pen, { scale, left, top }, { route, marks }) {
  outline(pen, INK.white, 2).beginPath();
  for (let at = 0; at < route.length; at += 2) pen.lineTo(left + scale * route[at], top - scale * route[at + 1]);
  pen.stroke();
  Object.assign(pen, { font: "bold 11px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  for (const [kind, km] of marks) {
    const [x, y] = [left + scale * km[0], top - scale * km[1]];
    pen.fillStyle = kind === "seen" ? INK.yellow : INK.white;
    circle(pen, x, y, 8).fill();
    pen.fillStyle = INK.ground;
    pen.fillText({ pickup: "P", dropoff: "D", seen: "?" }[kind], x, y + 0.5);
  }
}

function penOf(canvas, { width, height }) {
  const pixels = [width, height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== pixels[0] || canvas.height !== pixels[1]) [canvas.width, canvas.height] = pixels;
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, width, height);
  return pen;
}

function outline(pen, strokeStyle, lineWidth) {
  return Object.assign(pen, { strokeStyle, lineWidth, lineJoin: "round" });
}

function circle(pen, x, y, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  return pen;
}

function diamond(pen, x, y, radius, colour) {
  pen.fillStyle = colour;
  pen.beginPath();
  for (const [right, down] of [[1, 0], [0, 1], [-1, 0], [0, -1]]) pen.lineTo(x + radius * right, y + radius * down);
  pen.fill();
}

function cross(pen, x, y, radius) {
  outline(pen, INK.red, 1.6).beginPath();
  for (const down of [radius, -radius]) {
    pen.moveTo(x - radius, y - down);
    pen.lineTo(x + radius, y + down);
  }
  pen.stroke();
}
