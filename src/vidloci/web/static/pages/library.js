// The library: recordings by day, and what has been indexed.

import { clock, fill, make } from "/shared/parts.js";
import { address } from "../api.js";
import { progress } from "../progress.js";
import { on, setPaused, state } from "../state.js";
import { button, icon, nothing, notice, refill, still } from "../ui.js";
import { count, folderOf, joined, length, longDay, timeOfDay, titleOf } from "../words.js";

const AT_A_TIME = 300;
const TRACKS = { speech: "Speech is indexed", text: "Text on screen is indexed" };

const dateOf = ({ recorded_at }) => recorded_at?.slice(0, 10);

export default function library(values, signal) {
  const summary = make("p.muted");
  const days = make("div.days");
  const footer = make("div.stack");
  const stills = new Map(); // kept, so that pictures do not blink as indexing goes on
  let shown = history.state?.shown ?? AT_A_TIME;

  function card({ video, version, state: now, duration_s, recorded_at, tracks }) {
    if (stills.get(video)?.version !== version) stills.set(video, { version, picture: still(video) });
    const { picture } = stills.get(video);
    const badge =
      now === "waiting" ? make("span.badge.first", "Not indexed yet") : make("span.badge", clock(duration_s));
    fill(picture, picture.firstChild, badge);
    const marks = tracks
      .filter((each) => each in TRACKS)
      .map((each) => make("span.track", { role: "img", title: TRACKS[each] }, icon(each)));
    return make(
      `a.card.${now}`,
      { href: address("/watch", { video }), title: video, "data-key": video },
      picture,
      make("span.name.one-line", titleOf(video)),
      make(
        "span.under.muted",
        make("span.one-line.grow", joined(timeOfDay(recorded_at), folderOf(video))),
        marks,
      ),
    );
  }

  function tile(recording, place, all) {
    const date = dateOf(recording);
    const startsDay = place === 0 || date !== dateOf(all[place - 1]);
    return make(
      "div.tile",
      startsDay && make("h2", date ? longDay(date) : "Date unknown"),
      card(recording),
    );
  }

  function showMore() {
    shown += AT_A_TIME;
    history.replaceState({ shown }, "");
    show();
  }

  function show() {
    const { recordings, folder } = state.library;
    const usable = recordings.filter((each) => each.state !== "failed");
    const seconds = usable.reduce((sum, each) => sum + (each.duration_s ?? 0), 0);
    summary.textContent = joined(count(usable.length, "recording"), seconds && length(seconds));
    const empty = [
      "Copy some into ",
      make("code", folder),
      ". They will appear here by themselves. Links that lead out of it are not followed.",
    ];
    refill(
      days,
      usable.length ? usable.slice(0, shown).map(tile) : nothing("film", "No videos here yet", empty),
    );
    const wasOpen = footer.querySelector("details")?.open;
    fill(
      footer,
      usable.length > shown && make("div", button("", `Show more (${usable.length - shown} left)`, showMore)),
      leftOut(wasOpen),
    );
  }

  on("library", show, signal);
  show();
  const { name, folder, suggestions } = state.library;
  const heading = make(
    "header",
    make("h1", { title: folder }, suggestions.length ? "Samples" : name || folder),
    summary,
  );
  return {
    title: "Library",
    content: make("div.stack", { "--gap": "22px" }, heading, welcome(), progress(signal), days, footer),
  };
}

function welcome() {
  const { suggestions } = state.library;
  const tries = suggestions.map((q) =>
    make("a.button", { href: address("/search", { q }) }, icon("search"), q),
  );
  const own = [
    "For your own videos, stop this with Ctrl-C and run ",
    make("code", "vidloci serve FOLDER"),
    ".",
  ];
  return (
    tries.length &&
    make(
      "section.answer.welcome",
      make("p.words", "Try it on three short videos"),
      make("div.row", tries),
      make("p.muted", own),
    )
  );
}

function leftOut(open) {
  const failed = state.library.recordings.filter((each) => each.error);
  const reasons = failed.map(({ video, error }) => (error.includes(video) ? error : `${video}: ${error}`));
  const lines = [...reasons, ...state.library.left_out];
  if (!lines.length) return null;
  const list = make(
    "ul.muted",
    lines.map((line) => make("li", line)),
  );
  if (!failed.length) return make("details", { open }, make("summary.muted", "What is left out"), list);
  const words = [
    `${count(failed.length, "recording")} could not be indexed. Each is tried again when its file changes.`,
    list,
  ];
  return notice(
    "warning",
    words,
    button("", "Try again", () => setPaused(false)),
  );
}
