// What stands still: the camera, and the streets and restaurants under it.
import { INK, STREET_STYLES } from "./palette.js";

/** Looks at `x`, `y` in km. At a `zoom` of 1 the whole map fits. Panes side by side share one. */
export class Camera {
  constructor(bounds) {
    this.bounds = bounds;
    this.fit();
  }

  fit() {
    const [west, south, east, north] = this.bounds;
    this.x = (west + east) / 2;
    this.y = (south + north) / 2;
    this.zoom = 1;
  }

  /** For a pane of this size: `scale` in pixels a km, and the pixel of the map's origin. */
  viewport(width, height) {
    const [west, south, east, north] = this.bounds;
    const scale = 0.96 * this.zoom * Math.min(width / (east - west || 1), height / (north - south || 1e-3));
    return { width, height, scale, left: width / 2 - scale * this.x, top: height / 2 + scale * this.y };
  }

  /** Drag the map by so many pixels. */
  pan(viewport, right, down) {
    const [west, south, east, north] = this.bounds;
    this.x = Math.min(Math.max(this.x - right / viewport.scale, west), east);
    this.y = Math.min(Math.max(this.y + down / viewport.scale, south), north);
  }

  /** Keeps what is under the pixel `x`, `y` where it is. */
  magnify(viewport, factor, x = viewport.width / 2, y = viewport.height / 2) {
    factor = Math.min(Math.max(this.zoom * factor, 0.7), 60) / this.zoom;
    this.zoom *= factor;
    this.pan(viewport, (viewport.width / 2 - x) * (1 - 1 / factor), (viewport.height / 2 - y) * (1 - 1 / factor));
  }
}

/** `size` scales the widths of lines and symbols. Larger roads are drawn last, on top. */
export function drawStreets(context, viewport, scene, size) {
  const { xy_km: points, first, rank } = scene.streets;
  const { scale, left, top, width, height } = viewport;
  context.fillStyle = INK.ground;
  context.fillRect(0, 0, width, height);
  STREET_STYLES.forEach((style, styleRank) => {
    context.strokeStyle = style.colour;
    context.lineWidth = style.width * size;
    for (let line = 0; line < rank.length; line++) {
      if (rank[line] !== styleRank) continue;
      context.beginPath(); // Without a GPU, many short paths are far quicker than one long one.
      for (let index = first[line]; index < first[line + 1]; index++) {
        context.lineTo(left + scale * points[2 * index], top - scale * points[2 * index + 1]);
      }
      context.stroke();
    }
  });
  context.fillStyle = INK.green;
  const side = 2 * size;
  for (let index = 0; index < scene.restaurants.length; index += 2) {
    const x = left + scale * scene.restaurants[index];
    const y = top - scale * scene.restaurants[index + 1];
    context.fillRect(x - side / 2, y - side / 2, side, side);
  }
}
