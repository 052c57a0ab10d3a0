// Save a stretch of a recording, as it is or with ends that the user chooses.

import { clock, fill, make } from "/shared/parts.js";
import { respond, route } from "./api.js";
import { Player } from "./player.js";
import { recordingOf } from "./state.js";
import { button, dialog, failure, field } from "./ui.js";
import { titleOf } from "./words.js";

const TIME = /^(\d+:){0,2}\d+(\.\d+)?$/;

/** The server widens a very short stretch, unless its ends are `exact`. */
export async function downloadClip({ video, start_s, end_s, exact }) {
  const response = await respond(route("clip", { video, start_s, end_s, exact }));
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob());
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** Open a dialog in which the stretch's ends can be moved before it is saved. */
export function trimClip(stretch) {
  for (const playing of document.querySelectorAll("video")) playing.pause();
  new Trimming(stretch);
}

function secondsIn(input) {
  const text = input.value.trim();
  if (!TIME.test(text)) throw new Error(`write a time as in 1:05 or 1:05.5, and not as “${text}”`);
  return text.split(":").reduce((sum, part) => 60 * sum + Number(part), 0);
}

class Trimming {
  #player = new Player();
  #problem = make("div");
  #stopAt_s = Infinity;

  constructor({ video, start_s, end_s }) {
    this.video = video;
    this.from = this.#input(start_s);
    this.to = this.#input(end_s);
    const opened = dialog(
      `A clip of ${titleOf(video)}`,
      this.#player.element,
      make("div.pair", this.#end("From", this.from, "Start here"), this.#end("To", this.to, "End here")),
      this.#problem,
      make(
        "div.row.ends",
        button("", "Play it", () => this.#attempt(() => this.#play()), "play"),
        button(".primary", "Download", () => this.#attempt(() => downloadClip(this.#chosen)), "download"),
      ),
    );
    opened.classList.add("trimming");
    opened.style.setProperty("--wide", "720px");
    opened.addEventListener("close", () => this.#player.close());
    this.#player.video.addEventListener("timeupdate", () => this.#stopAtTheEnd());
    this.#player.video.addEventListener("pause", () => (this.#stopAt_s = Infinity));
    this.#player.show(video, start_s, false);
  }

  #input(time_s) {
    // A mistake is told later, since a notice would now move the buttons from under the pointer.
    const onchange = () => {
      if (TIME.test(input.value.trim())) this.#player.show(this.video, secondsIn(input), false);
    };
    const input = make("input", { value: clock(time_s, 1), autocomplete: "off", onchange });
    return input;
  }

  #end(label, input, here) {
    const take = () => {
      input.value = clock(this.#player.time, 1);
      fill(this.#problem);
    };
    return make("div.clip-end", field(label, input), button("", here, take));
  }

  get #chosen() {
    const [start_s, end_s] = [this.from, this.to].map(secondsIn);
    const duration_s = recordingOf(this.video)?.duration_s;
    if (end_s <= start_s) throw new Error("a clip must end after it starts");
    if (duration_s && start_s >= duration_s) throw new Error(`the recording ends at ${clock(duration_s, 1)}`);
    return { video: this.video, start_s, end_s, exact: true };
  }

  #play() {
    const { start_s, end_s } = this.#chosen;
    this.#stopAt_s = end_s;
    return this.#player.show(this.video, start_s, true);
  }

  /** A player tells its time only a few times a second, so it is put back on the end. */
  #stopAtTheEnd() {
    const { video } = this.#player;
    if (video.paused || video.currentTime < this.#stopAt_s) return;
    video.currentTime = this.#stopAt_s;
    video.pause();
  }

  /** A failure is shown here, since a toast would lie behind the dialog. */
  async #attempt(act) {
    fill(this.#problem);
    try {
      await act();
    } catch (error) {
      fill(this.#problem, failure(error));
    }
  }
}
