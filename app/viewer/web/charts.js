// The DataCollector's figures up to the minute on show. A second run is dashed.
import { h, number, timeOfDay } from "./dom.js";
import { INK } from "./palette.js";

const CHARTS = [
  { title: "Orders now", lines: [["waiting", "waiting", INK.pink], ["under_way", "under way", INK.sky]] },
  {
    title: "Orders so far",
    lines: [["delivered", "delivered", INK.sky], ["late", "late", INK.yellow], ["lost", "lost", INK.red]],
  },
  { title: "Minutes to the door", digits: 1, lines: [["recent_delivery_min", "lately", INK.sky]] },
  {
    title: "Price",
    digits: 2,
    lines: [["recent_accepted_price", "accepted", INK.sky], ["recent_refused_price", "refused", INK.orange]],
  },
  { title: "Money", money: true, lines: [["reward", "reward", INK.sky], ["pay", "pay", INK.orange]] },
];
const DIFFERENCES = [["reward", "reward"], ["pay", "pay"], ["delivered", "delivered"], ["late", "late"], ["lost", "lost"]];

/** The last value by `minute`. */
function valueAt(series, name, minute) {
  const at = series.minute.findLastIndex((time) => time <= minute + 1e-3);
  return at >= 0 ? series[name][at] : name.endsWith("_min") || name.endsWith("price") ? NaN : 0;
}

export function charts(scene, runs, minute, end) {
  const drawn = CHARTS.map((chart) => draw(chart, scene, runs, minute, end));
  if (runs.length === 2) {
    const [left, right] = runs;
    const times = (left.minute.at(-1) > right.minute.at(-1) ? left : right).minute;
    const gap = times.map((time) => valueAt(right, "reward", time) - valueAt(left, "reward", time));
    const chart = { title: "Right less left", money: true, lines: [["gap", "reward", INK.white]] };
    drawn.push(draw(chart, scene, [{ minute: times, gap }], minute, end));
  }
  const times = [0, end / 2, end].map((time) => h("span", {}, timeOfDay(scene, time)));
  return [...drawn, h("div.times", {}, ...times), ...(runs.length === 2 ? [h("p", {}, "Left | right. The right is dashed.")] : [])];
}

export function difference([left, right], minute) {
  const item = (name, text, digits) => {
    const gap = valueAt(right, name, minute) - valueAt(left, name, minute);
    return h("span", {}, h("b", {}, number(gap, digits, true)), ` ${text}`);
  };
  const items = [...DIFFERENCES.map(([name, text]) => item(name, text, 0)), item("delivery_min", "min to the door", 1)];
  return [h("span", {}, "Right less left"), ...items];
}

function draw({ title, lines, digits = 0, money }, scene, runs, minute, end) {
  const curves = runs.flatMap((series, side) =>
    lines.map(([name, , colour]) => {
      const points = Array.from(series.minute, (time, at) => [time, series[name][at]]);
      return { colour, side, points: points.filter(([time, value]) => time <= minute + 1e-3 && Number.isFinite(value)) };
    }),
  );
  const values = curves.flatMap(({ points }) => points.map(([, value]) => value)).concat(digits ? [] : [0]);
  const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b), values[0] ?? NaN));
  const place = ([time, value]) => `${(100 * time) / end} ${97 - (94 * (value - low)) / (high - low || 1)}`;
  const [from, to] = scene.scored.map((time) => (100 * time) / end);
  const picture = h(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none" },
    h("rect", { x: from, width: to - from, height: 100 }),
    ...curves
      .filter(({ points }) => points.length)
      .map(({ colour, side, points }) =>
        h("path", { d: `M${points.map(place).join("L")}`, stroke: colour, "stroke-dasharray": side ? "3 3" : false }),
      ),
  );
  const keys = lines.map(([name, text, colour]) => {
    const now = runs.map((series) => number(valueAt(series, name, minute), digits)).join(" | ");
    return h("span", { "data-gauge": name }, h("b", { style: `color: ${colour}` }, now), ` ${text}`);
  });
  return h(
    "figure.chart",
    {},
    h("figcaption", {}, money ? `${title}, ${scene.currency}` : title),
    h("div.keys", {}, ...keys),
    h("div.plot", {}, h("div.range", {}, ...[high, low].map((value) => h("span", {}, number(value, digits)))), picture),
  );
}
