// The elements of a card from cards.py.
import { h } from "./dom.js";

/** `onPick` gets the courier or order of a link that is pressed, or null when the card is closed. */
export function cardParts({ title, remark, tables }, onPick) {
  // It acts on the press, since a card is redrawn as the run plays, maybe before the release.
  const pickButton = (name, label, text, target) => {
    const onclick = (event) => {
      const isFromKeyboard = event.detail === 0;
      if (isFromKeyboard) onPick(target);
    };
    return h(name, { "aria-label": label, onpointerdown: () => onPick(target), onclick }, text);
  };
  const content = (cell) => {
    if (!cell.text) return cell;
    return pickButton("button.link", cell.text, cell.text, { kind: cell.kind, id: cell.id });
  };
  const tableRow = (cells, index) => {
    const tag = index === 0 ? "th" : "td";
    return h("tr", {}, ...cells.map((cell) => h(tag, {}, content(cell))));
  };
  return [
    h("header", {}, h("h2", {}, title), pickButton("button.close", "Close", "×", null)),
    h("p", {}, remark),
    ...tables.map((rows) => h("table", {}, ...rows.map(tableRow))),
  ];
}
