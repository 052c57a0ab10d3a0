// A recording: the player over its timeline, beside what is said and shown in it.

import { fill, make } from "/shared/parts.js";
import { address, get, route, search, send } from "../api.js";
import { trimClip } from "../clips.js";
import { startMapping } from "../mapping.js";
import { findSimilar } from "../moments.js";
import { note } from "../navigation.js";
import { Player } from "../player.js";
import { on, recordingOf } from "../state.js";
import { Timeline } from "../timeline.js";
import { Transcript } from "../transcript.js";
import { button, failure, icon, nothing, waiting } from "../ui.js";
import { dayAndTime, folderOf, joined, length, sentence, titleOf } from "../words.js";

const GOLDEN_ANGLE = 137;
const CLIP_S = 10; // until its ends are moved

export default function watch(values, signal) {
  const video = values.get("video") ?? "";
  const content = make("div", waiting("Opening the recording"));
  const open = () =>
    get("recording", { video }, signal).then(
      (recording) => fill(content, new WatchPage(recording, values, signal).element),
      (error) => {
        const back = make("a.button.primary", { href: "/" }, "Go to the library");
        fill(
          content,
          error.status === 404
            ? nothing("film", "No such recording", "It may have been moved or renamed.", back)
            : failure(error, open),
        );
      },
    );
  open();
  return { title: titleOf(video), content };
}

class WatchPage {
  #lists = { chapters: [], matches: [] };
  #empty = { chapters: "Loading…", matches: "Find something, and it is marked here" };
  #searching = new AbortController();
  #mapping = make("span");

  constructor(recording, values, signal) {
    const { video, duration_s, recorded_at } = recording;
    Object.assign(this, { video, signal });
    this.player = new Player(signal);
    this.timeline = new Timeline(video, duration_s, (time) => this.#seek(time, false));
    this.transcript = new Transcript(
      (time) => this.#seek(time, true),
      (q) => this.#find(q),
      values.get("q") ?? "",
    );
    const title = make(
      "div.grow",
      make("h1", titleOf(video)),
      make("p.muted", joined(dayAndTime(recorded_at), length(duration_s), folderOf(video))),
    );
    const tools = make(
      "header.row.about",
      title,
      button("", "Make a clip", () => this.#makeClip(), "cut"),
      findSimilar(() => ({ video, time_s: this.player.time })),
      this.#mapping,
    );
    this.element = make(
      "div.watch",
      this.player.element,
      this.timeline.element,
      tools,
      this.transcript.element,
    );

    const start = Math.min(Math.max(Number(values.get("t")) || 0, 0), duration_s);
    this.player.show(video, start, values.has("t"));
    this.player.video.addEventListener("timeupdate", () => this.#follow(this.player.time), { signal });
    this.player.video.addEventListener("pause", () => note({ t: this.player.time.toFixed(2) }), { signal });
    this.#take(recording);
    this.#follow(start);
    if (values.get("q")) this.#find(values.get("q"));
    on("library", () => this.#hasChanged() && this.#reload(), signal);
    on("palaces", () => this.#reload(), signal);
  }

  #seek(time, plays) {
    this.player.show(this.video, time, plays);
    this.#follow(time);
    note({ t: time.toFixed(2) });
  }

  #follow(time) {
    this.timeline.moveTo(time);
    this.transcript.follow(time);
  }

  #makeClip() {
    const end_s = Math.min(this.player.time + CLIP_S, this.recording.duration_s);
    trimClip({ video: this.video, start_s: Math.max(0, end_s - CLIP_S), end_s });
  }

  #hasChanged() {
    const now = recordingOf(this.video);
    return now && `${now.state} ${now.lacks}` !== `${this.recording.state} ${this.recording.lacks}`;
  }

  #reload() {
    // The banner tells of a server that has stopped, and what is on show stays true.
    get("recording", { video: this.video }, this.signal).then(
      (recording) => this.#take(recording),
      () => {},
    );
  }

  #take(recording) {
    this.recording = recording;
    const { video, palace, speech, text, actions, lacks } = recording;
    const isPending = (track) => recording.state === "waiting" || lacks.includes(track);
    Object.assign(this.#lists, { speech, text, actions });
    this.#empty.speech = isPending("speech")
      ? "Its speech has not been indexed yet. It will appear here."
      : "No speech was heard in this recording.";
    const toPalace = make(
      "a.button",
      { href: address("/palace", { palace }) },
      icon("palace"),
      "Open its palace",
    );
    fill(
      this.#mapping,
      palace ? toPalace : button("", "Map this recording", () => startMapping(video), "palace"),
    );
    this.#show();
    this.#fetchChapters();
  }

  #takeChapters({ chapters }) {
    const name = async () =>
      this.#takeChapters(await send("POST", route("chapters", { video: this.video }), {}, this.signal));
    this.#lists.chapters = chapters.map((each, place) => ({
      ...each,
      text: each.text ?? `Chapter ${place + 1}`,
    }));
    this.transcript.naming =
      chapters.some((each) => !each.text) && button("", "Have the reader name them", name, "edit");
    this.#show();
  }

  async #fetchChapters() {
    try {
      this.#takeChapters(await get("chapters", { video: this.video }, this.signal));
      this.#empty.chapters =
        this.recording.state === "waiting" ? "They come once it is indexed" : "None were found";
    } catch (error) {
      this.#empty.chapters = sentence(error.message);
    }
    this.#show();
  }

  async #find(q) {
    this.#searching.abort();
    this.#searching = new AbortController();
    const signal = AbortSignal.any([this.signal, this.#searching.signal]);
    note({ q });
    const showMatches = (matches, ifEmpty) => {
      this.#lists.matches = matches;
      this.#empty.matches = ifEmpty;
      this.#show();
    };
    showMatches([], q ? "Searching…" : "Find something, and it is marked here");
    if (!q) return;
    this.transcript.choose("matches");
    try {
      for await (const { moments, is_doubtful } of search({ q, video: this.video, mode: "search" }, signal)) {
        this.transcript.remark = is_doubtful
          ? "Probably not in this recording. These are the nearest moments."
          : "";
        if (moments) showMatches(moments, "Nothing was found");
      }
    } catch (error) {
      if (!signal.aborted) showMatches([], sentence(error.message));
    }
  }

  #show() {
    const { matches, chapters, actions } = this.#lists;
    const { zones, palace } = this.recording;
    const names = [...new Set(zones.map((each) => each.text))];
    const ranked = matches.map(({ start_s, end_s }, place) => ({
      start_s,
      end_s,
      text: `Match ${place + 1}`,
    }));
    const unmapped = palace ? "None were found" : "Map this recording to see them";
    this.timeline.show([
      { name: "Matches", stretches: ranked, hue: () => 45, ifEmpty: this.#empty.matches },
      { name: "Chapters", stretches: chapters, hue: () => 243, ifEmpty: this.#empty.chapters },
      {
        name: "Zones",
        stretches: zones,
        hue: (each) => 160 + GOLDEN_ANGLE * names.indexOf(each.text),
        ifEmpty: unmapped,
      },
      { name: "Actions", stretches: actions, hue: () => 200, ifEmpty: unmapped, overlaps: true },
    ]);
    this.transcript.show(this.#lists, this.#empty);
  }
}
