// The clock of one opened run, and the reels around it. It waits for the model, and never skips a minute.

const AHEAD = 2;

export class Player {
  constructor(ask, scenes, onError) {
    Object.assign(this, { ask, onError, reels: new Map(), playing: false, asking: false, failed: Infinity });
    this.minute = scenes[0].scored[0];
    this.until = this.minute; // Where a step is gliding to.
    this.known = Math.max(...scenes.map((scene) => scene.demand_ends));
    this.end = Infinity;
  }

  /** Each run's reel for the present minute, if it has come. */
  get now() {
    return this.reels.get(Math.floor(this.minute));
  }

  /** As far as the run is known to last. */
  get length() {
    return Number.isFinite(this.end) ? this.end : Math.max(this.known, Math.ceil(this.minute));
  }

  seek(minute) {
    this.minute = this.until = Math.min(Math.max(minute, 0), this.end, Math.max(this.failed - 1e-4, 0));
  }

  step() {
    this.playing = false;
    this.until = Math.floor(Math.max(this.until, this.minute) + 1e-6) + 1;
  }

  /** Move on by `minutes`, or as far as there are reels. */
  advance(minutes) {
    const goal = Math.min(this.minute + minutes, this.playing ? Infinity : this.until, this.end);
    while (this.now && this.minute < goal) {
      const next = Math.floor(this.minute) + 1;
      this.minute = goal < next ? goal : this.reels.has(next) ? next : Math.max(next - 1e-4, this.minute);
      if (this.minute < next) break;
    }
    if (this.playing) this.until = this.minute;
    if (this.minute >= Math.min(this.end, this.failed - 1e-3)) {
      this.playing = false;
      this.until = this.minute;
    }
    this.fetch();
  }

  async fetch() {
    const first = Math.floor(this.minute);
    const last = Math.min(first + AHEAD, this.end, this.failed - 1);
    let minute = first;
    while (this.reels.has(minute)) minute++;
    if (this.asking || minute > last) return;
    this.asking = true;
    try {
      const reels = await this.ask("reels", minute);
      for (const old of this.reels.keys()) if (old < first || old > first + AHEAD) this.reels.delete(old);
      this.reels.set(minute, reels.map((reel) => ({ ...reel, minute })));
      if (reels.every((reel) => reel.last_min !== null)) this.end = Math.max(...reels.map((reel) => reel.last_min));
    } catch (error) {
      this.failed = Math.floor(error.reached ?? minute);
      if (this.minute >= this.failed) this.seek(this.minute);
      this.onError(error);
    }
    this.asking = false;
  }
}
