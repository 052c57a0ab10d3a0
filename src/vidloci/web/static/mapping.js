// Choose what to map, and start it.

import { make } from "/shared/parts.js";
import { address, route, send } from "./api.js";
import { go } from "./navigation.js";
import { state } from "./state.js";
import { attempt, dialog, field } from "./ui.js";
import { joined, length } from "./words.js";

export const sourceName = (source) => (source === "." ? "All recordings" : source);

export async function startMapping(source) {
  go(address("/palace", await send("POST", route("palaces"), { source })));
}

export function askWhatToMap() {
  const recordings = state.library.recordings.filter((each) => each.state !== "failed");
  const folders = new Map();
  for (const { video, duration_s } of recordings) {
    const parts = video.split("/");
    for (const folder of parts.map((_, depth) => parts.slice(0, depth).join("/") || ".")) {
      folders.set(folder, (folders.get(folder) ?? 0) + duration_s);
    }
  }
  const option = ([source, seconds]) =>
    new Option(joined(sourceName(source), seconds && length(seconds)), source);
  const source = make(
    "select",
    { required: true, autofocus: true },
    new Option("Choose…", ""),
    make("optgroup", { label: "A folder, as one place" }, [...folders].sort().map(option)),
    make(
      "optgroup",
      { label: "One recording" },
      recordings
        .map((each) => [each.video, each.duration_s])
        .sort()
        .map(option),
    ),
  );
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(() => startMapping(source.value));
  };
  const hint =
    "Mapping runs in the background, and takes about as long as the video lasts. Mapping again keeps your corrections.";
  dialog(
    "Map a place",
    make(
      "form.stack",
      { onsubmit },
      field("What to map", source, hint),
      make("div.row.ends", make("button.button.primary", "Start mapping")),
    ),
  );
}
