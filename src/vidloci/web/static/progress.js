// How the background work is going, with a button to pause it.

import { fill, make } from "/shared/parts.js";
import { on, setPaused, state } from "./state.js";
import { button, icon } from "./ui.js";
import { count, fileName, sentence } from "./words.js";

const STEPS = {
  picture: "Looking at",
  speech: "Listening to",
  text: "Reading the screen of",
  map: "Mapping",
  look: "Looking closely at",
};

function describe({ state: now, task, error, recordings, searchable, finished }) {
  const counts = `${searchable.toLocaleString()} of ${count(recordings, "recording")} can be searched`;
  const share =
    searchable < recordings && task?.step !== "speech" && task?.step !== "text" ? searchable : finished;
  const step = task && `${STEPS[task.step]} ${task.video === "." ? "all recordings" : fileName(task.video)}`;
  return {
    loading: [
      "Loading the models",
      "The first time, they are downloaded and converted, which takes a few minutes.",
    ],
    failed: ["The models could not be loaded", error && sentence(error)],
    paused: ["Indexing is paused", `${counts}. Nothing that was done is lost.`, share / recordings],
    working:
      {
        map: [step, `${task?.description ?? "Starting"}. You can search meanwhile.`, task?.share],
        look: ["All is indexed. Making later searches quicker", step, task?.share],
      }[task?.step] ?? [
        searchable < recordings
          ? `Indexing: ${counts}`
          : "All can be searched. Adding speech and text on screen",
        step,
        (share + (task?.share ?? 0) / 2) / recordings,
      ],
  }[now];
}

/** It hides itself when there is nothing to do. */
export function progress(signal) {
  const title = make("h2");
  const detail = make("p.muted");
  const bar = make("progress", { ariaLabel: "Progress" });
  const toggle = button("", "", () => setPaused(state.status.indexing.state === "working"));
  const element = make("section.panel.progress", make("div.grow", title, detail), toggle, bar);

  function show() {
    const { indexing } = state.status;
    const [heading, words, share] = describe(indexing) ?? [];
    element.hidden = !heading;
    element.classList.toggle("has-failed", indexing.state === "failed");
    title.textContent = heading ?? "";
    detail.textContent = words ?? "";
    if (Number.isFinite(share)) bar.value = share;
    else bar.removeAttribute("value");
    bar.hidden = indexing.state === "failed";
    const [name, label] =
      { working: ["pause", "Pause"], paused: ["play", "Resume"], failed: ["undo", "Try again"] }[
        indexing.state
      ] ?? [];
    toggle.hidden = !label;
    if (label && toggle.textContent !== label) fill(toggle, icon(name), label);
  }

  on("status", show, signal);
  show();
  return element;
}
