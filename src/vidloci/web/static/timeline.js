// Lanes of stretches under a player, with a preview of the time that the pointer is at.

import { clock, fill, make, shareAlong } from "/shared/parts.js";
import { oneAtATime } from "./overlaps.js";
import { frameAddress } from "./state.js";

const STEP_S = 5;
const PREVIEWS = 200; // along the whole video, so that most are already made
const NEAR_S = 1;

export class Timeline {
  #lanes = [];
  #grid = make("div.lanes", { "--label": "68px" });
  #picture = make("img", { alt: "" });
  #words = make("span");
  #preview = make("div.preview", { hidden: true }, make("span.still", this.#picture), this.#words);
  #slider = make(
    "div.playhead",
    { role: "slider", tabIndex: 0, ariaLabel: "Timeline", ariaValueMin: 0 },
    this.#preview,
  );
  #pointedAt = 0;
  element = make("div.timeline.panel", make("div.inside", this.#grid, this.#slider));

  constructor(video, duration_s, seek) {
    Object.assign(this, { video, duration_s, seek });
    const slider = this.#slider;
    slider.ariaValueMax = duration_s;
    slider.onclick = (event) => seek(this.#timeAt(event));
    slider.onpointermove = (event) => event.pointerType === "mouse" && this.#showPreview(event);
    slider.onpointerleave = () => (this.#preview.hidden = true);
    slider.onkeydown = (event) => this.#takeKey(event);
    this.#picture.onload = () => this.#loadPreview();
    this.moveTo(0);
  }

  /**
   * Each lane has a `name`, `stretches`, a `hue` for each stretch, and what to say `ifEmpty`.
   * In one that `overlaps`, what happens at one time shares a bar.
   */
  show(lanes) {
    this.#lanes = lanes;
    const share = (seconds) => seconds / this.duration_s;
    const bar = (each, hue) =>
      make(
        "div.bar",
        { "--from": share(each.start_s), "--to": share(each.end_s), "--hue": hue },
        each.texts ? make("div.texts", each.texts.map((text) => make("span", text))) : make("span", each.text),
      );
    const lane = ({ name, stretches, hue, ifEmpty, overlaps }) => [
      make("span.muted", name),
      make(
        `div.lane.${name.toLowerCase()}`,
        stretches.length
          ? (overlaps ? oneAtATime(stretches, this.duration_s) : stretches).map((each) => bar(each, hue(each)))
          : make("span.hint.one-line", ifEmpty),
      ),
    ];
    const axis = [0, 1, 2, 3, 4].map((part) => make("span", clock((this.duration_s * part) / 4)));
    fill(this.#grid, lanes.map(lane), make("span"), make("div.axis", axis));
  }

  moveTo(time) {
    this.time = time;
    this.#slider.style.setProperty("--at", time / this.duration_s);
    Object.assign(this.#slider, { ariaValueNow: Math.round(time), ariaValueText: clock(time) });
  }

  #timeAt(event) {
    return shareAlong(this.#slider, event) * this.duration_s;
  }

  #showPreview(event) {
    const time = this.#timeAt(event);
    const here = this.#lanes
      .flatMap(({ stretches }) => stretches.filter((each) => each.start_s <= time && time < each.end_s))
      .map((each) => each.text);
    fill(
      this.#words,
      make("b", clock(time)),
      [...new Set(here)].map((text) => make("span.one-line", text)),
    );
    this.#preview.style.setProperty("--over", time / this.duration_s);
    this.#preview.hidden = false;
    this.#pointedAt = time;
    if (this.#picture.complete) this.#loadPreview();
  }

  /** One at a time, and always of the latest place. */
  #loadPreview() {
    const step_s = this.duration_s / PREVIEWS;
    const src = frameAddress(this.video, Math.round(this.#pointedAt / step_s) * step_s);
    if (this.#picture.getAttribute("src") !== src) this.#picture.src = src;
  }

  #takeKey(event) {
    const starts = this.#lanes
      .flatMap(({ stretches }) => stretches.map((each) => each.start_s))
      .sort((a, b) => a - b);
    const target = {
      ArrowLeft: this.time - STEP_S,
      ArrowRight: this.time + STEP_S,
      ArrowDown: starts.findLast((each) => each < this.time - NEAR_S) ?? 0,
      ArrowUp: starts.find((each) => each > this.time + 0.01) ?? this.time,
      Home: 0,
      End: this.duration_s,
    }[event.key];
    if (target === undefined || event.altKey) return;
    event.preventDefault();
    this.seek(Math.min(Math.max(target, 0), this.duration_s));
  }
}
