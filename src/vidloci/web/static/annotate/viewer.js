// A video that can be stepped through. When it is at rest, it shows the very frame that would be marked.

import { make } from "/shared/parts.js";
import { get, respond, route } from "../api.js";
import { Player } from "../player.js";

const SLACK_S = 0.001; // containers round their times

/** Rounding a frame's time down would name the frame before it. */
export const roundedUp = (seconds) => Math.max(0, Math.ceil(seconds * 1000 - 1e-6)) / 1000;

export class Viewer {
  #player = new Player(null, false);
  #still = make("img", { alt: "The frame at this time" });
  #times = [0];
  #frame = 0;
  element = this.#player.element;
  name = null;

  /** `show` is called whenever the time changes, or playing starts or stops. */
  constructor(show) {
    this.show = show;
    const { video } = this.#player;
    video.after(this.#still);
    this.#still.onload = () => this.#loadStill();
    this.#still.onclick = video.onclick = () => this.toggle();
    video.onended = () => this.seek(this.time);
    const follow = (_, { mediaTime }) => {
      if (this.isPlaying) {
        this.#frame = this.#frameAt(mediaTime + SLACK_S);
        this.#still.hidden = true;
        show();
      }
      video.requestVideoFrameCallback(follow);
    };
    video.requestVideoFrameCallback(follow);
  }

  /** When the frame on show first appears. */
  get time() {
    return this.#times[this.#frame];
  }

  get isPlaying() {
    return !this.#player.video.paused;
  }

  async open(name) {
    if (name === this.name) return;
    const { duration_s } = await get("playback", { video: name });
    this.#times = new Float64Array(
      await (await respond(route("frame-times", { video: name }))).arrayBuffer(),
    );
    Object.assign(this, { name, duration_s });
    this.#player.close();
  }

  seek(seconds) {
    this.#rest(this.#frameAt(seconds + 1e-6));
  }

  step(frames) {
    this.#rest(Math.min(Math.max(this.#frame + frames, 0), this.#times.length - 1));
  }

  /** At least one frame, however long each is on show. */
  skip(seconds) {
    this.step(this.#frameAt(this.time + seconds + 1e-6) - this.#frame || Math.sign(seconds));
  }

  async toggle() {
    if (this.isPlaying) return this.step(0);
    await this.#player.show(this.name, this.time + SLACK_S, true);
    this.show();
  }

  #rest(frame) {
    this.#frame = frame;
    this.#player.video.pause();
    if (this.#still.complete) this.#loadStill();
    this.show();
  }

  /** One at a time, and always of the latest frame. */
  #loadStill() {
    if (this.isPlaying) return;
    const src = route("picture", { video: this.name, time_s: roundedUp(this.time), size: "large" });
    if (this.#still.getAttribute("src") === src) this.#still.hidden = false;
    else this.#still.src = src;
  }

  #frameAt(seconds) {
    return Math.max(
      0,
      this.#times.findLastIndex((time) => time <= seconds),
    );
  }
}
