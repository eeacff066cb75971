// Okabe and Ito's colours, which colour-blind people can tell apart. Kinds of thing differ in shape too.
import { number } from "./dom.js";

export const INK = {
  ground: "#0d141d",
  white: "#f2f5f8",
  grey: "#93a1b0",
  orange: "#e69f00",
  sky: "#56b4e9",
  green: "#009e73",
  yellow: "#f0e442",
  red: "#d55e00",
  blue: "#0072b2",
  pink: "#e88fc0",
};
export const STREETS = [
  { colour: "#222e3c", width: 0.8 },
  { colour: "#2e3d4f", width: 1.2 },
  { colour: "#3d4f65", width: 1.6 },
  { colour: "#4c617b", width: 2 },
];
export const AGES = ["#8d5c78", "#b873a0", "#e88fc0", "#ffd6ec"];
const EARNINGS = ["#4a64b0", "#8a8fb0", "#c4b38f", "#eed25a", "#fffbd0"];

/** For each way of colouring couriers: a legend of [colour, text], and each courier's entry in it. */
export const COLOURINGS = {
  state: () => ({
    legend: [[INK.grey, "Free"], [INK.orange, "Fetching"], [INK.sky, "Delivering"]],
    entry: (courier, state) => state - 1,
  }),
  choice: (scene) => ({
    legend: [[INK.sky, "Shares data"], [INK.orange, "Withholds"]],
    entry: (courier) => scene.choice[courier],
  }),
  earnings: (scene, reel, reels) => {
    const most = Math.max(...reels.map(({ earnings }) => earnings.toSorted().at(-1 - earnings.length / 20) ?? 0));
    const power = 10 ** Math.floor(Math.log10(Math.max(most, 10) / 10));
    const band = power * Math.max(Math.round(most / EARNINGS.length / power), 1);
    return {
      legend: EARNINGS.map((colour, at) => [colour, `${number(at * band)}+${at ? "" : ` ${scene.currency}`}`]),
      entry: (courier) => Math.min(Math.floor(reel.earnings[courier] / band), EARNINGS.length - 1),
    };
  },
};

/** To 1, 2 or 5 times a power of ten. */
export function roundDown(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [5, 2, 1].find((step) => step * power <= value * 1.0001);
}
