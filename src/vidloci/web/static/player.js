// Plays any video: from its file where the browser can, and else as the server converts it.

import { fill, make } from "/shared/parts.js";
import { get, partsOf, respond, route } from "./api.js";
import { failure } from "./ui.js";

const PIECE_S = 30;
const AHEAD_S = 12; // the next piece is asked for when no more than this is left
const OVERLAP_S = 0.1;
const BUSY_MS = 300;

export class Player {
  video = make("video", { playsInline: true, preload: "auto" });
  #trouble = make("div.trouble");
  element = make("div.player", this.video, this.#trouble);
  name = null;
  #opened = new AbortController();

  /** It stops when the signal ends. */
  constructor(signal, controls = true) {
    this.video.controls = controls;
    signal?.addEventListener("abort", () => this.close());
  }

  get time() {
    return this.video.currentTime;
  }

  /** Show a video at a time, or move there if it is already open. */
  async show(name, time, plays) {
    if (name !== this.name || this.#trouble.firstChild || !this.video.src)
      return this.#open(name, time, plays);
    this.video.currentTime = time;
    if (plays) this.play();
  }

  play() {
    this.video.play().catch(() => {}); // where autoplay is barred, it waits on the right frame
  }

  close() {
    this.#opened.abort();
    this.name = null;
    this.video.removeAttribute("src");
    this.video.load();
    fill(this.#trouble);
  }

  async #open(name, time, plays) {
    this.close();
    this.name = name;
    this.#opened = new AbortController();
    const { signal } = this.#opened;
    const { video } = this;
    const here = () => (video.readyState ? this.time : time);
    const fail = (error) => {
      if (!signal.aborted)
        fill(
          this.#trouble,
          failure(error, () => this.#open(name, here(), true)),
        );
    };
    const start = (source, at) => {
      video.src = source;
      video.currentTime = at;
      video.autoplay = plays;
    };
    try {
      const facts = await get("playback", { video: name }, signal);
      let isConverted = false;
      const convert = () => {
        if (isConverted) return fail(new Error("this browser cannot play H.264; try another"));
        isConverted = true;
        start(new Conversion(video, name, facts, signal, fail).address, here());
      };
      video.addEventListener("error", convert, { signal });
      // With a sound track, a browser plays a file whose picture it cannot decode, and reports no error.
      video.addEventListener("loadedmetadata", () => video.videoWidth || convert(), { signal });
      if (facts.is_direct) start(route("file", { video: name }), time);
      else convert();
    } catch (error) {
      fail(error);
    }
  }
}

/** Feeds a video element pieces of the conversion, from wherever it is asked to play. */
class Conversion {
  #source = new (window.MediaSource ?? window.ManagedMediaSource)();
  address = URL.createObjectURL(this.#source);
  #buffer = null;
  #piece = null;

  constructor(video, name, facts, signal, fail) {
    Object.assign(this, { video, name, facts, signal, fail });
    video.disableRemotePlayback = true; // or else an iPhone never opens the source
    this.#source.addEventListener("sourceopen", () => this.#begin(), { once: true, signal });
    for (const event of ["seeking", "timeupdate", "loadedmetadata"]) {
      video.addEventListener(event, () => this.#feed(), { signal });
    }
  }

  #begin() {
    URL.revokeObjectURL(this.address);
    const codecs = this.facts.has_sound ? "avc1.42E01F, mp4a.40.2" : "avc1.42E01F";
    try {
      this.#buffer = this.#source.addSourceBuffer(`video/mp4; codecs="${codecs}"`);
    } catch {
      return this.fail(new Error("this browser cannot play H.264; try another"));
    }
    this.#source.duration = this.facts.duration_s;
    this.#feed();
  }

  /** The end of what has come, going on from a time. */
  #reach(time) {
    const { buffered } = this.#buffer;
    for (let range = 0; range < buffered.length; range++) {
      if (buffered.start(range) <= time + OVERLAP_S && time < buffered.end(range)) return buffered.end(range);
    }
    return time;
  }

  #feed() {
    if (!this.#buffer || this.#source.readyState === "closed") return;
    const now = this.video.currentTime;
    const wanted = this.#reach(now);
    const piece = this.#piece;
    const isComing =
      piece && !piece.isDone && piece.from <= wanted + OVERLAP_S && wanted <= this.#reach(piece.from) + 1;
    const hasEnded =
      this.#source.readyState === "ended" && wanted > now && wanted >= this.#source.duration - 1;
    // A piece that brought nothing would bring nothing again.
    if (isComing || hasEnded || wanted - now > AHEAD_S || piece?.from === wanted) return;
    piece?.stop.abort();
    this.#piece = { from: wanted, stop: new AbortController(), isDone: false };
    this.#load(this.#piece);
  }

  async #load(piece) {
    const signal = AbortSignal.any([this.signal, piece.stop.signal]);
    const { duration_s } = this.facts;
    const start_s = Math.max(0, Math.min(piece.from, duration_s - 0.5) - OVERLAP_S);
    const end_s = start_s + PIECE_S;
    try {
      const response = await respond(route("converted", { video: this.name, start_s, end_s }), { signal });
      await this.#idle(signal);
      if (this.#source.readyState === "open") this.#buffer.abort(); // a stopped piece may have left half a fragment
      this.#buffer.timestampOffset = start_s;
      for await (const part of partsOf(response.body)) {
        signal.throwIfAborted();
        this.#buffer.appendBuffer(part);
        await this.#idle(signal);
      }
      if (end_s >= duration_s) this.#source.endOfStream();
      piece.isDone = true;
    } catch (error) {
      if (signal.aborted) return;
      if (error.status === 429) setTimeout(() => this.#load(piece), BUSY_MS);
      else this.fail(error);
    }
  }

  async #idle(signal) {
    if (this.#buffer.updating)
      await new Promise((done) => this.#buffer.addEventListener("updateend", done, { once: true }));
    signal.throwIfAborted();
  }
}
