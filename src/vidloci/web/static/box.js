// The one box: words, a photograph, and what to narrow the search to.

import { fill, make } from "/shared/parts.js";
import { address, respond, route } from "./api.js";
import { go } from "./navigation.js";
import { state } from "./state.js";
import { attempt, button, dialog, field, icon } from "./ui.js";

const NARROWING = ["like", "video", "since", "until"];

/** The address of a search by a picture, which is a file or a frame. */
export async function searchLike(picture, asked = {}) {
  const most = state.library.most_photo_bytes;
  if (picture.size > most)
    throw new Error(`that picture is larger than ${most >> 20} MiB, which is the limit`);
  const { like } = await (await respond(route("photos"), { method: "POST", body: picture })).json();
  go(address("/search", { ...asked, like }));
}

export const narrowingOf = (values) => Object.fromEntries(NARROWING.map((name) => [name, values.get(name)]));

export class Box {
  #onShow = {}; // the page's search, until typing begins a new one
  #chosen = {}; // what the next search is narrowed to
  #words = make("input", {
    type: "search",
    placeholder: "Search or ask",
    ariaLabel: "Search, or ask a question",
    autocomplete: "off",
    enterKeyHint: "search",
    maxLength: 2000,
    oninput: () => this.#beginAnew(),
  });
  #narrow = button(".quiet.square", "Narrow by date or recording", () => this.#askForNarrowing(), "narrow");

  constructor(place) {
    const file = make("input", { type: "file", accept: "image/*", hidden: true });
    file.onchange = () => this.#usePhoto(file.files[0]).then(() => (file.value = ""));
    const photo = button(".quiet.square", "Search by a photograph", () => file.click(), "picture");
    const onsubmit = (event) => {
      event.preventDefault();
      this.#search();
    };
    fill(
      place,
      make(
        "form",
        { onsubmit },
        icon("search"),
        this.#words,
        make("kbd", { ariaHidden: "true" }, "/"),
        file,
        photo,
        this.#narrow,
      ),
    );
    this.#takeDropsAndKeys();
  }

  /** Show the search that the page is of. A follow-up has a box of its own. */
  show(values) {
    this.#words.value = values.get("q") ?? "";
    this.#onShow = { q: values.getAll("q"), mode: values.get("mode"), ...narrowingOf(values) };
    this.#chosen = {};
    this.#markNarrowing();
  }

  /** New words leave behind the follow-ups, the photograph and the narrowing of the search on show. */
  #beginAnew() {
    this.#onShow = {};
    this.#markNarrowing();
  }

  get #asked() {
    return { q: this.#words.value.trim(), ...this.#onShow, ...this.#chosen };
  }

  #search() {
    if (this.#words.value.trim() || this.#asked.like) go(address("/search", this.#asked));
    else this.#words.focus();
  }

  #usePhoto(file) {
    return attempt(() => file && searchLike(file, this.#chosen));
  }

  #markNarrowing() {
    const { video, since, until } = this.#asked;
    this.#narrow.classList.toggle("is-on", Boolean(video || since || until));
  }

  #askForNarrowing() {
    const since = make("input", { type: "date", value: this.#asked.since ?? "", autofocus: true });
    const until = make("input", { type: "date", value: this.#asked.until ?? "", min: since.value });
    const names = state.library.recordings.map((each) => each.video).sort();
    const video = make(
      "select",
      new Option("All recordings", ""),
      names.map((name) => new Option(name, name)),
    );
    video.value = this.#asked.video ?? "";
    since.oninput = () => (until.min = since.value);
    const onsubmit = (event) => {
      event.preventDefault();
      this.#chosen = { since: since.value, until: until.value, video: video.value };
      opened.close();
      this.#markNarrowing();
      this.#search();
    };
    const opened = dialog(
      "Narrow the search",
      make(
        "form.stack",
        { onsubmit },
        make("div.pair", field("From", since), field("To", until)),
        field("Recording", video, "You can also say it in words, such as “last Tuesday”."),
        make("div.row.ends", make("button.button.primary", "Apply")),
      ),
    );
  }

  #takeDropsAndKeys() {
    const carriesFiles = (event) => event.dataTransfer.types.includes("Files");
    const showTarget = (isShown) => document.body.classList.toggle("is-dropping", isShown);
    document.addEventListener("dragover", (event) => {
      if (!carriesFiles(event)) return;
      event.preventDefault();
      showTarget(true);
    });
    document.addEventListener("dragleave", (event) => event.relatedTarget || showTarget(false));
    document.addEventListener("drop", (event) => {
      if (!carriesFiles(event)) return;
      event.preventDefault();
      showTarget(false);
      this.#usePhoto(event.dataTransfer.files[0]);
    });
    document.addEventListener("paste", (event) => this.#usePhoto(event.clipboardData.files[0]));
    document.addEventListener("keydown", (event) => {
      if (event.key !== "/" || event.target.closest("input, textarea, select, dialog")) return;
      event.preventDefault();
      this.#words.focus();
      this.#words.select();
    });
  }
}
