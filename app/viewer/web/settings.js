// The form of form.py. Nothing in it takes effect before a reset, and it says so.
import { h, select, setText } from "./dom.js";

export class Settings {
  constructor(menu, form, { onChange, onApply, onSave }) {
    this.scenarios = new Map(menu.scenarios);
    const numberInput = (step, max = false) => h("input", { type: "number", min: 0, step, max });
    const same = ["", "the same"];
    const rows = [
      ["scenario", "Scenario", select({}, [...this.scenarios.keys()])],
      ["policy", "Policy", select({}, menu.policies)],
      ["couriers", "Couriers", numberInput(1)],
      ["orders_per_hour", "Orders an hour", numberInput("any")],
      ["regime", "Regime", select({}, menu.regimes)],
      ["withhold", "Share withholding", numberInput(0.05, 1)],
      ["seed", "Seed", h("input", { inputmode: "numeric" })],
      ["beside_policy", "Second policy", select({}, [same, ...menu.policies])],
      ["beside_regime", "Second regime", select({}, [same, ...menu.regimes])],
    ];
    this.fields = Object.fromEntries(rows.map(([name, , field]) => [name, field]));
    const labels = rows.map(([, text, field]) => {
      field.setAttribute("aria-label", text);
      return h("label", {}, text, field);
    });
    const oninput = ({ target }) => {
      if (target === this.fields.scenario) this.changeScenario();
      this.refresh();
      onChange();
    };
    const onsubmit = (event) => {
      event.preventDefault();
      onApply();
    };
    const save = h("button", { type: "button", title: "The first run's settings", onclick: onSave }, "Save as a file");
    this.description = h("p");
    this.node = h(
      "form.settings",
      { hidden: "", novalidate: "", oninput, onsubmit },
      labels[0],
      this.description,
      ...labels.slice(1, -2),
      h("h2", {}, "Side by side, on the same orders"),
      ...labels.slice(-2),
      h("footer", {}, save, h("button.main", {}, "Apply")),
    );
    this.fill(form);
    this.markApplied(form);
  }

  get form() {
    const read = (field) => {
      if (field.type !== "number") return field.value.trim();
      return field.value ? Number(field.value) : null;
    };
    return Object.fromEntries(Object.entries(this.fields).map(([name, field]) => [name, read(field)]));
  }

  /** The new scenario's settings, but for a policy or a seed that was chosen by hand. */
  changeScenario() {
    const { form } = this;
    const old = this.scenarios.get(this.scenario).form;
    const next = this.scenarios.get(form.scenario).form;
    const kept = ["policy", "seed", "beside_policy", "beside_regime"].filter((name) => form[name] !== old[name]);
    this.fill({ ...next, ...Object.fromEntries(kept.map((name) => [name, form[name]])) });
  }

  /** The names of the settings that differ from the run on show. */
  get changed() {
    const { form } = this;
    return Object.keys(form).filter((name) => form[name] !== this.applied[name]);
  }

  /** Note that the run on show now has the settings of `form`. */
  markApplied(form) {
    this.applied = form;
    this.refresh();
  }

  fill(form) {
    for (const [name, field] of Object.entries(this.fields)) field.value = form[name];
    this.scenario = form.scenario;
  }

  refresh() {
    const { form, changed } = this;
    const { description, fixed } = this.scenarios.get(form.scenario);
    const noChoice = ![form.regime, form.beside_regime].includes("consent");
    setText(this.description, description);
    for (const [name, field] of Object.entries(this.fields)) {
      field.disabled = fixed.includes(name) || (name === "withhold" && noChoice);
      field.classList.toggle("wm-unused", fixed.includes(name));
      field.classList.toggle("wm-changed", changed.includes(name));
    }
  }
}

/** Have the browser save a scenario file. */
export function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/toml" }));
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
