// The whole view: the bar of controls, a pane for each run, and the charts.
import { cardParts } from "./card.js";
import { charts, difference } from "./charts.js";
import { h, select, write } from "./dom.js";
import { connect } from "./line.js";
import { AGES, COLOURINGS, INK } from "./palette.js";
import { Pane } from "./pane.js";
import { Player } from "./player.js";
import { download, Settings } from "./settings.js";
import { Camera } from "./streets.js";

const SPEEDS = [0.1, 0.25, 0.5, 1, 2, 5, 10];
const STEP_SPEED = 4;
const CARD_EVERY_MS = 300;

class View {
  constructor(model, signal) {
    Object.assign(this, { panes: [], picked: null, shown: {}, frames: 0, cardAt: 0 });
    this.ask = connect(model, (button) => (button === "step" ? this.player?.step() : this.open()), signal);
    this.build();
    this.start();
    const tick = (time, last = time) => {
      if (signal.aborted) return;
      requestAnimationFrame((next) => tick(next, time));
      if (this.player) this.tick(Math.min(time - last, 250) / 1000);
    };
    requestAnimationFrame(tick);
  }

  build() {
    const button = (name, text, onclick, label = text) => h(name, { onclick, "aria-label": label }, text);
    const redraw = () => (this.shown = {});
    const zoom = (factor) => () => redraw(factor ? this.camera?.magnify(this.panes[0].view, factor) : this.camera?.home());
    const colours = [["state", "By state"], ["choice", "By privacy choice"], ["earnings", "By earnings"]];
    this.play = h("button.main.play", { onclick: () => this.toggle() }, "Play");
    this.speed = select({ "aria-label": "Speed" }, SPEEDS.map((speed) => [speed, `${speed} min/s`]));
    this.speed.value = 1;
    this.slider = h("input.slider", { type: "range", step: "any", "aria-label": "Time" });
    this.slider.addEventListener("input", () => this.player?.seek(Number(this.slider.value)));
    this.colour = select({ "aria-label": "Colour couriers", onchange: redraw }, colours);
    this.demand = h("input", { type: "checkbox", onchange: redraw });
    this.side = h("aside.charts");
    this.bar = h(
      "div.bar",
      {},
      h("span.name", {}, "waimai"),
      this.play,
      button("button", "Step", () => this.player?.step()),
      button("button", "Reset", () => this.open()),
      this.speed,
      this.slider,
      this.colour,
      h("label", {}, this.demand, "Demand"),
      h("label", {}, h("input", { type: "checkbox", checked: "", onchange: () => (this.side.hidden ^= 1) }), "Charts"),
    );
    this.maps = h("div.maps");
    this.legend = h("div.legend");
    this.gap = h("div.gap", { hidden: "" });
    this.card = h("section.card", { hidden: "" });
    this.busy = h("div.notice", { role: "status" }, "Loading…");
    this.waits = h("div.notice.waits", { hidden: "" }, "Your changes wait for a reset.", button("button", "Apply them", () => this.open()));
    this.notes = h("div");
    this.stage = h(
      "div.stage",
      {},
      this.maps,
      h("div.zoom", {}, button("button", "+", zoom(1.6), "Zoom in"), button("button", "−", zoom(1 / 1.6), "Zoom out"), button("button", "Fit", zoom())),
      this.card,
      h("div.notices", {}, this.waits, this.busy, this.notes),
    );
    const middle = h("div.middle", {}, this.gap, this.stage, this.legend);
    this.node = h("div.viewer", { onkeydown: (event) => this.key(event) }, this.bar, h("div.body", {}, middle, this.side));
    // SolaraViz would drag the whole view about, and a notebook would take the keys.
    for (const name of ["pointerdown", "mousedown", "touchstart", "keydown"]) {
      this.node.addEventListener(name, (event) => event.stopPropagation());
    }
  }

  async start() {
    const { menu, form } = await this.ask("menu");
    if (menu) {
      this.settings = new Settings(menu, form, {
        onChange: () => (this.waits.hidden = !this.settings.waiting.length),
        onApply: () => this.open(),
        onSave: () => this.ask("file", this.settings.form).then((text) => download("scenario.toml", text), (error) => this.say(error.message, true)),
      });
      this.bar.append(h("button", { onclick: () => (this.settings.node.hidden ^= 1) }, "Settings"));
      this.stage.append(this.settings.node);
    }
    await this.open();
  }

  async open() {
    if (this.opening) return;
    const [form, before] = [this.settings?.form ?? null, this.player];
    Object.assign(this, { opening: true, player: null });
    this.notes.replaceChildren();
    write(this.busy, "Loading…");
    this.busy.hidden = false;
    try {
      const { scenes, notes } = await this.ask("open", form);
      this.show(scenes);
      for (const note of notes) this.say(note);
      this.settings?.settle(form);
      if (this.settings) this.settings.node.hidden = this.waits.hidden = !this.settings.waiting.length;
    } catch (error) {
      this.player = before;
      this.say(error.message, true);
    }
    this.opening = false;
    this.busy.hidden = true;
  }

  show(scenes) {
    const camera = new Camera(scenes[0].bounds);
    if (String(camera.bounds) !== String(this.camera?.bounds)) this.camera = camera;
    this.panes = scenes.map(
      (scene, side) => new Pane(scene, this.camera, (picked) => this.pick(picked && { side, ...picked }), () => (this.shown = {})),
    );
    this.maps.replaceChildren(...this.panes.map((pane) => pane.node));
    this.gap.hidden = scenes.length < 2;
    const player = new Player(this.ask, scenes, (error) => player === this.player && this.say(error.message, true));
    this.player = player;
    this.pick(null);
  }

  say(text, isError = false) {
    if ([...this.notes.children].some((note) => note.firstChild.data === text)) return;
    const close = h("button.close", { "aria-label": "Dismiss", onclick: () => note.remove() }, "×");
    const note = h(isError ? "div.notice.error" : "div.notice", { role: isError ? "alert" : "status" }, text, close);
    this.notes.append(note);
  }

  toggle() {
    const { player } = this;
    if (!player) return;
    if (player.minute >= player.end) player.seek(0);
    player.playing = !player.playing;
  }

  key(event) {
    if (event.target.closest("input, select, button")) return;
    const action = { " ": () => this.toggle(), ArrowRight: () => this.player?.step(), Escape: () => this.pick(null) }[event.key];
    if (!action) return;
    event.preventDefault();
    action();
  }

  pick(picked) {
    Object.assign(this, { picked, shown: {}, cardAt: 0 });
    this.card.hidden = true;
  }

  tick(seconds) {
    const { player } = this;
    const speed = Number(this.speed.value);
    player.advance(seconds * (player.playing ? speed : Math.max(speed, STEP_SPEED * (player.until - player.minute + 0.5))));
    const { minute, now: reels } = player;
    write(this.play, player.playing ? "Pause" : "Play");
    write(this.busy, "Simulating…");
    this.busy.hidden = Boolean(reels) || minute >= player.failed;
    if (!reels) return;
    this.fetchCard(minute);
    if (this.shown.minute === minute && this.shown.length === player.length) return;

    const isNew = this.shown.reels !== reels || this.shown.length !== player.length || minute === player.end;
    const colourings = isNew ? this.panes.map((pane, side) => COLOURINGS[this.colour.value](pane.scene, reels[side], reels)) : this.shown.colourings;
    this.panes.forEach((pane, side) =>
      pane.draw(reels[side], minute, colourings[side], this.demand.checked, this.picked?.side === side ? this.picked : null),
    );
    if (isNew) this.drawFigures(reels, minute, colourings[0]);
    Object.assign(this.slider, { max: player.length, value: minute });
    Object.assign(this.node.dataset, { minute, frames: ++this.frames });
    this.shown = { minute, reels, colourings, length: player.length };
  }

  drawFigures(reels, minute, colouring) {
    const series = reels.map((reel) => reel.series);
    this.side.replaceChildren(...charts(this.panes[0].scene, series, minute, this.player.length));
    if (reels.length === 2) this.gap.replaceChildren(...difference(series, minute));
    const key = (shape, colours, text) => h("span", {}, ...colours.map((colour) => h(`i.${shape}`, { style: `color: ${colour}` })), text);
    this.legend.replaceChildren(
      ...colouring.legend.map(([colour, text]) => key("dot", [colour], text)),
      key("diamond", AGES, "Order, as it waits"),
      key("cross", [INK.red], "Lost"),
      key("square", [INK.green], "Restaurant"),
      ...(this.demand.checked ? [key("cell", [INK.red], "More orders"), key("cell", [INK.blue], "More free couriers")] : []),
    );
  }

  async fetchCard(minute) {
    const { picked } = this;
    if (!picked || picked.asking || picked.minute === minute || performance.now() < this.cardAt + CARD_EVERY_MS) return;
    Object.assign(picked, { asking: true, minute });
    this.cardAt = performance.now();
    picked.card = await this.ask("card", picked.side, picked.kind, picked.id, minute).catch((error) => this.say(error.message, true));
    picked.asking = false;
    if (picked !== this.picked || !picked.card) return;
    this.card.replaceChildren(...cardParts(picked.card, (next) => this.pick(next && { side: picked.side, ...next })));
    this.card.style.left = `calc(${50 * picked.side}% + 12px)`;
    this.card.hidden = false;
    this.shown.minute = null;
  }
}

export default {
  render({ model, el }) {
    const life = new AbortController();
    el.append(new View(model, life.signal).node);
    return () => life.abort();
  },
};
