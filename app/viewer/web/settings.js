// The form of menu.py. Nothing in it takes effect before a reset, and it says so.
import { h, select, write } from "./dom.js";

export class Settings {
  constructor(menu, form, { onChange, onApply, onSave }) {
    this.scenarios = new Map(menu.scenarios);
    const box = (step, max = false) => h("input", { type: "number", min: 0, step, max });
    const same = ["", "the same"];
    const rows = [
      ["scenario", "Scenario", select({}, [...this.scenarios.keys()])],
      ["policy", "Policy", select({}, menu.policies)],
      ["couriers", "Couriers", box(1)],
      ["orders_per_hour", "Orders an hour", box("any")],
      ["regime", "Regime", select({}, menu.regimes)],
      ["withhold", "Share withholding", box(0.05, 1)],
      ["seed", "Seed", h("input", { inputmode: "numeric" })],
      ["beside_policy", "Second policy", select({}, [same, ...menu.policies])],
      ["beside_regime", "Second regime", select({}, [same, ...menu.regimes])],
    ];
    this.fields = Object.fromEntries(rows.map(([name, , field]) => [name, field]));
    const labels = rows.map(([, text, field]) => {
      field.setAttribute("aria-label", text);
      return h("label", {}, text, field);
    });
    const changed = ({ target }) => {
      if (target === this.fields.scenario) this.changeScenario();
      this.refresh();
      onChange();
    };
    this.description = h("p");
    this.node = h(
      "form.settings",
      { hidden: "", novalidate: "", oninput: changed, onsubmit: (event) => (event.preventDefault(), onApply()) },
      labels[0],
      this.description,
      ...labels.slice(1, -2),
      h("h2", {}, "Side by side, on the same orders"),
      ...labels.slice(-2),
      h("footer", {}, h("button", { type: "button", title: "The first run's settings", onclick: onSave }, "Save as a file"), h("button.main", {}, "Apply")),
    );
    this.fill(form);
    this.settle(form);
  }

  get form() {
    const read = (field) => (field.type !== "number" ? field.value.trim() : field.value ? Number(field.value) : null);
    return Object.fromEntries(Object.entries(this.fields).map(([name, field]) => [name, read(field)]));
  }

  /** The new scenario's settings, but for a policy or a seed that was chosen by hand. */
  changeScenario() {
    const { form } = this;
    const [old, next] = [this.scenario, form.scenario].map((name) => this.scenarios.get(name).form);
    const kept = ["policy", "seed", "beside_policy", "beside_regime"].filter((name) => form[name] !== old[name]);
    this.fill({ ...next, ...Object.fromEntries(kept.map((name) => [name, form[name]])) });
  }

  /** The names of the settings that differ from the run on show. */
  get waiting() {
    const { form } = this;
    return Object.keys(form).filter((name) => form[name] !== this.shown[name]);
  }

  /** The run on show is now of `form`. */
  settle(form) {
    this.shown = form;
    this.refresh();
  }

  fill(form) {
    for (const [name, field] of Object.entries(this.fields)) field.value = form[name];
    this.scenario = form.scenario;
  }

  refresh() {
    const { form, waiting } = this;
    const { description, fixed } = this.scenarios.get(form.scenario);
    const noChoice = ![form.regime, form.beside_regime].includes("consent");
    write(this.description, description);
    for (const [name, field] of Object.entries(this.fields)) {
      field.disabled = fixed.includes(name) || (name === "withhold" && noChoice);
      field.classList.toggle("wm-unused", fixed.includes(name));
      field.classList.toggle("wm-changed", waiting.includes(name));
    }
  }
}

export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/toml" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
