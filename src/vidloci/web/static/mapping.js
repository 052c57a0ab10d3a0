// Choose what to map, and start it.

import { make } from "/shared/parts.js";
import { address, get, route, send } from "./api.js";
import { go } from "./navigation.js";
import { state } from "./state.js";
import { attempt, button, dialog, field } from "./ui.js";
import { joined, length } from "./words.js";

export const sourceName = (source) => (source === "." ? "All recordings" : source);

/** Where frames would go to a capable captioner, the user is told how many first. */
export async function startMapping(source) {
  const start = async () => go(address("/palace", await send("POST", route("palaces"), { source })));
  const { calls } = await get("palaces/plan", { source });
  if (!calls) return start();
  dialog("Map with the captioner?", make("p", calls), make("div.row.ends", button(".primary", "Map it", start)));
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
    make("optgroup", { label: "A folder" }, [...folders].sort().map(option)),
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
    "Mapping runs in the background, and takes about half of the video’s length. What is already mapped is skipped, and your corrections stay.";
  dialog(
    "Add to the palace",
    make(
      "form.stack",
      { onsubmit },
      field("What to map", source, hint),
      make("div.row.ends", make("button.button.primary", "Start mapping")),
    ),
  );
}
