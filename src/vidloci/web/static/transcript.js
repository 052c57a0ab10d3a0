// The transcript beside a player, and the recording's other lists of timed lines.

import { clock, fill, make } from "/shared/parts.js";
import { linesWith } from "./filter.js";
import { reasons } from "./moments.js";
import { icon, marked, refill, roving } from "./ui.js";
import { count } from "./words.js";

const TABS = {
  speech: "Transcript",
  text: "On screen",
  chapters: "Chapters",
  actions: "Actions",
  matches: "Matches",
};
const KEPT_WHOLE = ["chapters", "matches"]; // typing only marks the words in these
const AFTER_SCROLLING_MS = 4000; // for which the list does not follow the video

/** Typing narrows the one on show, and Enter searches the recording by meaning. */
export class Transcript {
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
    this.words = make("input.grow", {
      type: "search",
      value: q,
      placeholder: label,
      ariaLabel: label,
      oninput: () => this.#showLines(),
    });
    const onsubmit = (event) => {
      event.preventDefault();
      find(this.words.value.trim());
    };
    const form = make(
      "form.row",
      { onsubmit },
      this.words,
      make("button.button.square", { ariaLabel: "Find by meaning and by picture" }, icon("search")),
    );
    for (const event of ["wheel", "touchmove", "keydown"]) {
      this.#list.addEventListener(event, () => (this.#scrolledAt = performance.now()), { passive: true });
    }
    this.element = make("aside.side", make("div.panel", form, this.#tabs, this.#count, this.#list));
  }

  show(lists, empty) {
    this.#lists = lists;
    this.#empty = empty;
    const tabs = Object.keys(TABS).filter(
      (name) => lists[name].length || name === "speech" || name === this.#tab,
    );
    const tab = (name) => {
      const isChosen = name === this.#shown;
      return make(
        "button",
        {
          role: "tab",
          ariaSelected: isChosen,
          tabIndex: isChosen ? 0 : -1,
          "data-key": name,
          onclick: () => this.choose(name),
        },
        TABS[name],
      );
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
    return (
      this.#tab ??
      ["speech", "chapters", "actions", "text"].find((name) => this.#lists[name].length) ??
      "speech"
    );
  }

  #showLines() {
    const tab = this.#shown;
    const all = this.#lists[tab];
    const words = this.words.value.toLowerCase().split(/\s+/).filter(Boolean);
    const isNarrowed = words.length > 0 && !KEPT_WHOLE.includes(tab) && all.length > 0;
    const lines = isNarrowed ? linesWith(words, all) : all;
    const row = (line, place) =>
      make(
        "button.cue",
        { tabIndex: place ? -1 : 0, "data-key": `${tab} ${place}`, onclick: () => this.seek(line.start_s) },
        make("span.time", clock(line.start_s)),
        make("span", line.found_by && make("span.row", reasons(line)), line.text && marked(line.text, words)),
      );
    this.#lines = lines.map((line, place) => ({ ...line, element: row(line, place) }));
    this.#list.ariaLabel = TABS[tab];
    refill(
      this.#list,
      this.#lines.map((line) => line.element),
    );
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
    const line =
      this.#lines.findLast(isOn) ?? (this.#shown === "matches" ? null : this.#lines.findLast(hasBegun));
    if (line === this.#current) return;
    if (this.#current) this.#current.element.ariaCurrent = null;
    this.#current = line;
    if (!line) return;
    line.element.ariaCurrent = "true";
    if (performance.now() - this.#scrolledAt < AFTER_SCROLLING_MS || this.#shown === "matches") return;
    requestAnimationFrame(() =>
      this.#list.scrollTo({ top: line.element.offsetTop - this.#list.clientHeight / 3 }),
    );
  }
}
