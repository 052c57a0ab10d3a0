// A recording: the player over its timeline, beside what is said and shown in it.

import { clock, fill, make } from "/shared/parts.js";
import { address, get, route, search, send } from "../api.js";
import { findSimilar, reasons } from "../moments.js";
import { go, note } from "../navigation.js";
import { Player } from "../player.js";
import { on, state } from "../state.js";
import { Timeline } from "../timeline.js";
import { button, failure, icon, marked, nothing, refill, roving, waiting } from "../ui.js";
import { count, dayAndTime, folderOf, joined, length, sentence, titleOf } from "../words.js";

const TABS = { speech: "Transcript", text: "On screen", chapters: "Chapters", actions: "Actions", matches: "Matches" };
const AFTER_SCROLLING_MS = 4000; // for which the list does not follow the video
const GOLDEN_ANGLE = 137;

export default function watch(values, signal) {
  const video = values.get("video") ?? "";
  const content = make("div", waiting("Opening the recording"));
  const open = () =>
    get("recording", { video }, signal).then(
      (recording) => fill(content, new WatchPage(recording, values, signal).element),
      (error) => {
        const back = make("a.button.primary", { href: "/" }, "Go to the library");
        fill(content, error.status === 404 ? nothing("film", "No such recording", "It may have been moved or renamed.", back) : failure(error, open));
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
    this.side = new Side((time) => this.#seek(time, true), (q) => this.#find(q), values.get("q") ?? "");
    const title = make("div.grow", make("h1", titleOf(video)), make("p.muted", joined(dayAndTime(recorded_at), length(duration_s), folderOf(video))));
    const tools = make("header.row.about", title, findSimilar(() => ({ video, time_s: this.player.time })), this.#mapping);
    this.element = make("div.watch", this.player.element, this.timeline.element, tools, this.side.element);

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
    this.side.follow(time);
  }

  #hasChanged() {
    const now = state.library.recordings.find((each) => each.video === this.video);
    return now && `${now.state} ${now.lacks}` !== `${this.recording.state} ${this.recording.lacks}`;
  }

  #reload() {
    // The banner tells of a server that has stopped, and what is on show stays true.
    get("recording", { video: this.video }, this.signal).then((recording) => this.#take(recording), () => {});
  }

  #take(recording) {
    this.recording = recording;
    const { video, palace, speech, text, actions, lacks } = recording;
    const isPending = (track) => recording.state === "waiting" || lacks.includes(track);
    Object.assign(this.#lists, { speech, text, actions });
    this.#empty.speech = isPending("speech") ? "Its speech has not been indexed yet. It will appear here." : "No speech was heard in this recording.";
    const startMapping = async () => go(address("/palace", await send("POST", route("palaces"), { source: video })));
    const toPalace = make("a.button", { href: address("/palace", { palace }) }, icon("palace"), "Open its palace");
    fill(this.#mapping, palace ? toPalace : button("", "Map this recording", startMapping, "palace"));
    this.#show();
    this.#fetchChapters();
  }

  #takeChapters({ chapters }) {
    const name = async () => this.#takeChapters(await send("POST", route("chapters", { video: this.video }), {}, this.signal));
    this.#lists.chapters = chapters.map((each, place) => ({ ...each, text: each.text ?? `Chapter ${place + 1}` }));
    this.side.naming = chapters.some((each) => !each.text) && button("", "Have the reader name them", name, "edit");
    this.#show();
  }

  async #fetchChapters() {
    try {
      this.#takeChapters(await get("chapters", { video: this.video }, this.signal));
      this.#empty.chapters = this.recording.state === "waiting" ? "They come once it is indexed" : "None were found";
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
    this.side.choose("matches");
    try {
      for await (const { moments, is_doubtful } of search({ q, video: this.video, mode: "search" }, signal)) {
        this.side.remark = is_doubtful ? "Probably not in this recording. These are the nearest moments." : "";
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
    const ranked = matches.map(({ start_s, end_s }, place) => ({ start_s, end_s, text: `Match ${place + 1}` }));
    const unmapped = palace ? "None were found" : "Map this recording to see them";
    this.timeline.show([
      { name: "Matches", stretches: ranked, hue: () => 45, ifEmpty: this.#empty.matches },
      { name: "Chapters", stretches: chapters, hue: () => 243, ifEmpty: this.#empty.chapters },
      { name: "Zones", stretches: zones, hue: (each) => 160 + GOLDEN_ANGLE * names.indexOf(each.text), ifEmpty: unmapped },
      { name: "Actions", stretches: actions, hue: () => 200, ifEmpty: unmapped },
    ]);
    this.side.show(this.#lists, this.#empty);
  }
}

/** Lists of timed lines. Typing narrows the one on show, and Enter searches the recording by meaning. */
class Side {
  remark = "";
  naming = null;
  #lists = {};
  #empty = {};
  #tab = null;
  #lines = [];
  #current = null;
  #time = 0;
  #scrolledAt = -Infinity;
  #tabs = roving(make("div.tabs", { role: "tablist" }), "button");
  #count = make("p.muted.count", { role: "status" });
  #list = roving(make("div.cues", { role: "tabpanel" }), "button");

  constructor(seek, find, q) {
    this.seek = seek;
    const label = "Find in this recording";
    this.words = make("input.grow", { type: "search", value: q, placeholder: label, ariaLabel: label, oninput: () => this.#showLines() });
    const onsubmit = (event) => {
      event.preventDefault();
      find(this.words.value.trim());
    };
    const form = make("form.row", { onsubmit }, this.words, make("button.button.square", { ariaLabel: "Find by meaning and by picture" }, icon("search")));
    for (const event of ["wheel", "touchmove", "keydown"]) {
      this.#list.addEventListener(event, () => (this.#scrolledAt = performance.now()), { passive: true });
    }
    this.element = make("aside.side", make("div.panel", form, this.#tabs, this.#count, this.#list));
  }

  show(lists, empty) {
    this.#lists = lists;
    this.#empty = empty;
    const tabs = Object.keys(TABS).filter((name) => lists[name].length || name === "speech" || name === this.#tab);
    const tab = (name) => {
      const isChosen = name === this.#shown;
      return make("button", { role: "tab", ariaSelected: isChosen, tabIndex: isChosen ? 0 : -1, "data-key": name, onclick: () => this.choose(name) }, TABS[name]);
    };
    refill(this.#tabs, tabs.map(tab));
    this.#showLines();
  }

  choose(tab) {
    this.#tab = tab;
    this.#list.scrollTop = 0;
    this.show(this.#lists, this.#empty);
  }

  get #shown() {
    return this.#tab ?? ["speech", "chapters", "actions", "text"].find((name) => this.#lists[name].length) ?? "speech";
  }

  #showLines() {
    const tab = this.#shown;
    const all = this.#lists[tab];
    const words = this.words.value.toLowerCase().split(/\s+/).filter(Boolean);
    const isNarrowed = words.length > 0 && tab !== "matches" && all.length > 0;
    const lines = isNarrowed ? all.filter(({ text }) => words.every((word) => text.toLowerCase().includes(word))) : all;
    const row = (line, place) =>
      make("button.cue", { tabIndex: place ? -1 : 0, "data-key": `${tab} ${place}`, onclick: () => this.seek(line.start_s) },
        make("span.time", clock(line.start_s)),
        make("span", line.found_by && make("span.row", reasons(line)), line.text && marked(line.text, words)));
    this.#lines = lines.map((line, place) => ({ ...line, element: row(line, place) }));
    this.#list.ariaLabel = TABS[tab];
    refill(this.#list, this.#lines.map((line) => line.element));
    const narrowed = `${count(lines.length, "line")} with these words. Press Enter to search by meaning and by picture.`;
    const about = { matches: this.remark, chapters: this.naming }[tab];
    fill(this.#count, isNarrowed ? narrowed : all.length ? about : this.#empty[tab]);
    this.#current = null;
    this.follow(this.#time);
  }

  follow(time) {
    this.#time = time;
    const hasBegun = (line) => line.start_s <= time + 0.05;
    const isOn = (line) => hasBegun(line) && time < line.end_s;
    const line = this.#lines.findLast(isOn) ?? (this.#shown === "matches" ? null : this.#lines.findLast(hasBegun));
    if (line === this.#current) return;
    if (this.#current) this.#current.element.ariaCurrent = null;
    this.#current = line;
    if (!line) return;
    line.element.ariaCurrent = "true";
    if (performance.now() - this.#scrolledAt < AFTER_SCROLLING_MS || this.#shown === "matches") return;
    requestAnimationFrame(() => this.#list.scrollTo({ top: line.element.offsetTop - this.#list.clientHeight / 3 }));
  }
}
