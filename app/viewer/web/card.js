// A card from cards.py.
import { h } from "./dom.js";

export function cardParts({ title, remark, tables }, onPick) {
  // On the press, not the click: a card is redrawn as the run plays, maybe between the two.
  const pressable = (name, label, picked, text) =>
    h(name, { "aria-label": label, onpointerdown: () => onPick(picked), onclick: (event) => event.detail || onPick(picked) }, text);
  const content = (cell) => (cell.text ? pressable("button.link", cell.text, { kind: cell.kind, id: cell.id }, cell.text) : cell);
  const row = (cells, at) => h("tr", {}, ...cells.map((cell) => h(at ? "td" : "th", {}, content(cell))));
  return [
    h("header", {}, h("h2", {}, title), pressable("button.close", "Close", null, "×")),
    h("p", {}, remark),
    ...tables.map((rows) => h("table", {}, ...rows.map(row))),
  ];
}
