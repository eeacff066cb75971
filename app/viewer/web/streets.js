// What stands still: the camera, and the streets and restaurants under it.
import { INK, STREETS } from "./palette.js";

/** Looks at `x`, `y` in km. At a `zoom` of 1 the whole map fits. Panes side by side share one. */
export class Camera {
  constructor(bounds) {
    this.bounds = bounds;
    this.home();
  }

  home() {
    const [west, south, east, north] = this.bounds;
    Object.assign(this, { x: (west + east) / 2, y: (south + north) / 2, zoom: 1 });
  }

  /** For a pane of this size: `scale` in pixels a km, and the pixel of the map's origin. */
  on(width, height) {
    const [west, south, east, north] = this.bounds;
    const scale = 0.96 * this.zoom * Math.min(width / (east - west || 1), height / (north - south || 1e-3));
    return { width, height, scale, left: width / 2 - scale * this.x, top: height / 2 + scale * this.y };
  }

  pan(view, right, down) {
    const [west, south, east, north] = this.bounds;
    this.x = Math.min(Math.max(this.x - right / view.scale, west), east);
    this.y = Math.min(Math.max(this.y + down / view.scale, south), north);
  }

  /** Keeps what is under the pixel `x`, `y` where it is. */
  magnify(view, factor, x = view.width / 2, y = view.height / 2) {
    factor = Math.min(Math.max(this.zoom * factor, 0.7), 60) / this.zoom;
    this.zoom *= factor;
    this.pan(view, (view.width / 2 - x) * (1 - 1 / factor), (view.height / 2 - y) * (1 - 1 / factor));
  }
}

export function drawStreets(pen, view, scene, size) {
  const { xy_km: points, first, rank } = scene.streets;
  const { scale, left, top, width, height } = view;
  pen.fillStyle = INK.ground;
  pen.fillRect(0, 0, width, height);
  STREETS.forEach((style, drawn) => {
    pen.strokeStyle = style.colour;
    pen.lineWidth = style.width * size;
    for (let line = 0; line < rank.length; line++) {
      if (rank[line] !== drawn) continue;
      pen.beginPath(); // Without a GPU, many short paths are far quicker than one long one.
      for (let at = first[line]; at < first[line + 1]; at++) {
        pen.lineTo(left + scale * points[2 * at], top - scale * points[2 * at + 1]);
      }
      pen.stroke();
    }
  });
  pen.fillStyle = INK.green;
  const side = 2 * size;
  for (let at = 0; at < scene.restaurants.length; at += 2) {
    const [x, y] = [left + scale * scene.restaurants[at], top - scale * scene.restaurants[at + 1]];
    pen.fillRect(x - side / 2, y - side / 2, side, side);
  }
}
