// A search or a question: its moments come first, and the answer follows.

import { fill, make } from "/shared/parts.js";
import { address, get, route, search as steps } from "../api.js";
import { narrowingOf } from "../box.js";
import { go } from "../navigation.js";
import { progress } from "../progress.js";
import { on, state } from "../state.js";
import { Theatre } from "../theatre.js";
import { button, failure, icon, nothing, notice, waiting } from "../ui.js";
import { count, fileName, joined, sentence, shortDay, titleOf } from "../words.js";

export default function search(values, signal) {
  const page = new SearchPage(values, signal);
  return { title: page.asked.q || "A photograph", content: page.element };
}

class SearchPage {
  #working = make("div", { role: "status" });
  #verdict = make("div.stack", { ariaLive: "polite" });
  #earlier = make("div.stack.earlier", { "--gap": "6px" });
  #words = null;
  #steps = make("ol.steps.muted", { ariaLabel: "What the reader did" });
  #finished = new AbortController();

  constructor(values, signal) {
    const questions = values.getAll("q");
    this.narrowing = narrowingOf(values);
    this.asked = {
      q: questions.at(-1) ?? "",
      earlier: questions.slice(0, -1),
      mode: values.get("mode"),
      ...this.narrowing,
    };
    this.signal = signal;
    this.theatre = new Theatre(this.asked.q, this.#followUp(), signal);
    const heading = make(
      "header.row.asked",
      make("h1", this.asked.q || "Like this photograph"),
      this.#chips(),
      this.#working,
    );
    this.element = make(
      "div.stack",
      { "--gap": "16px" },
      this.#earlier,
      heading,
      this.#verdict,
      this.theatre.element,
    );
    this.#showEarlier([]);
    this.#run();
  }

  /** This search with some of it changed. */
  #address(changes) {
    const { q, earlier, mode } = this.asked;
    return address("/search", { q: [...earlier, q], mode, ...this.narrowing, ...changes });
  }

  #chips() {
    const { like, video, since, until } = this.narrowing;
    const day = (iso) => (Number.isNaN(Date.parse(iso)) ? iso : shortDay(iso));
    const labels = {
      like: like && "This photograph",
      video: video && `In ${fileName(video)}`,
      since: since && `From ${day(since)}`,
      until: until && `To ${day(until)}`,
    };
    const chip = ([name, label]) => {
      const href = name === "like" && !this.asked.q ? "/" : this.#address({ [name]: null });
      const photo =
        name === "like" && make("img", { src: route(`photos/${encodeURIComponent(like)}`), alt: "" });
      return make(
        "a.chip.removable",
        { href, ariaLabel: `${label}: remove` },
        photo,
        make("span.one-line", label),
        icon("close"),
      );
    };
    return Object.entries(labels)
      .filter(([, label]) => label)
      .map(chip);
  }

  #showEarlier(answers) {
    const { earlier } = this.asked;
    const turn = (q, place) =>
      make(
        "p",
        make("a", { href: this.#address({ q: earlier.slice(0, place + 1), mode: null }) }, q),
        answers[place],
      );
    fill(this.#earlier, earlier.map(turn));
  }

  /** The server has them already, since the follow-up needed them. */
  async #fetchEarlier() {
    const { earlier } = this.asked;
    const ask = (q, place) =>
      get("search", { ...this.narrowing, q, earlier: earlier.slice(0, place) }, this.signal);
    const results = await Promise.all(earlier.map(ask));
    this.#showEarlier(results.map(({ answer }) => answer && make("span.muted", answer)));
  }

  async #run() {
    this.#finished.abort();
    this.#finished = new AbortController();
    fill(this.#verdict);
    fill(this.theatre.remarks);
    this.#words = null;
    this.#say("Searching");
    this.theatre.showPlaceholders();
    try {
      for await (const step of steps(this.asked, this.signal)) this.#take(step);
      await this.#fetchEarlier();
    } catch (error) {
      if (!this.signal.aborted) this.#fail(error);
    }
  }

  #say(words) {
    if (this.#working.textContent !== words) fill(this.#working, waiting(words));
  }

  #take(step) {
    if (step.event === "started" && step.kind === "ask") {
      this.#words = make("p.words.pending", "Looking for the evidence…");
      fill(
        this.#verdict,
        make(
          "section.answer",
          { ariaBusy: "true" },
          make("h2", "Answer"),
          this.#words,
          fill(this.#steps),
          make("p.muted", "\u00a0"),
        ),
      );
    } else if (step.event === "loading") {
      this.#say("Loading the models, which the first time takes a few minutes");
    } else if (step.event === "moments") {
      this.theatre.show(step.moments);
      this.#say(step.is_rough ? "Looking more closely" : "Reading the frames");
      if (!step.is_rough) fill(this.#words, "Reading the frames…");
    } else if (step.event === "step") {
      this.#steps.append(make("li", step.summary));
      this.#say("The reader is looking for itself");
    } else if (step.event === "words") {
      if (this.#words.classList.contains("pending")) fill(this.#words).classList.remove("pending");
      this.#words.append(step.words);
    } else if (step.event === "result") {
      this.#finish(step);
    }
  }

  #finish(result) {
    const { moments, searched, waiting: unindexed, partial, left_out } = result;
    this.theatre.show(moments, result.is_doubtful);
    const isOfAll = !result.since && !result.until && result.method !== "palace";
    const extent = isOfAll && `${count(searched, "recording")} searched`;
    fill(this.#working, make("p.muted", joined(`${count(moments.length, "moment")} found`, extent)));
    fill(
      this.#verdict,
      result.kind === "ask"
        ? answer(result, this.theatre)
        : !moments.length
          ? this.#nothingFound(result)
          : result.is_doubtful && !unindexed && doubt(),
      unindexed > 0 &&
        notice(
          "info",
          `${count(unindexed, "recording")} had not been indexed yet. This will run again when all have been.`,
          button("", "Search again now", () => this.#run()),
        ),
      left_out.map((cause) => notice("warning", `Left out: ${cause}`)),
    );
    if (unindexed > 0) this.#runOnceIndexed();
    const unheard =
      partial > 0 && `Speech or text on screen is still to be indexed in ${count(partial, "recording")}.`;
    const notes = [...result.notes.map(sentence), unheard].filter(Boolean);
    fill(this.theatre.remarks, moments.length > 0 && notes.map((each) => make("p.muted", each)));
  }

  #runOnceIndexed() {
    const isWaiting = (recording) => recording.state === "waiting";
    const signal = AbortSignal.any([this.signal, this.#finished.signal]);
    on("status", () => state.library.recordings.some(isWaiting) || this.#run(), signal);
  }

  #nothingFound({ notes }) {
    const { since, until } = this.narrowing;
    const wider =
      (since || until) &&
      make("a.button.primary", { href: this.#address({ since: null, until: null }) }, "Search all dates");
    return nothing(
      "search",
      "No moments",
      `${notes.map(sentence).join(" ")} Try other dates or other words.`,
      wider,
    );
  }

  #followUp() {
    const { q, earlier } = this.asked;
    const label = q ? "Ask a follow-up" : "Add words, or ask about it";
    const words = make("input.grow", {
      placeholder: label,
      ariaLabel: label,
      required: true,
      maxLength: 2000,
    });
    const onsubmit = (event) => {
      event.preventDefault();
      if (words.value.trim()) go(this.#address({ q: [...earlier, q, words.value.trim()], mode: null }));
    };
    return make(
      "form.row",
      { onsubmit },
      words,
      make("button.button.primary.square", { ariaLabel: "Ask" }, icon("go")),
    );
  }

  #fail(error) {
    fill(this.#working);
    this.theatre.removePlaceholders();
    const retry = new AbortController();
    const signal = AbortSignal.any([this.signal, retry.signal]);
    const again = () => {
      retry.abort();
      this.#run();
    };
    if (error.status === 409) {
      fill(
        this.#verdict,
        notice("info", `${sentence(error.message)} This search will run as soon as it can.`),
        progress(signal),
      );
      const isSearchable = ({ video, tracks }) => tracks.length && [video, null].includes(this.asked.video);
      return on("status", () => state.library.recordings.some(isSearchable) && again(), signal);
    }
    const hasReaderFailed = error.status === 400 && this.#words && this.theatre.moments.length > 0;
    fill(this.#verdict, failure(error, again));
    if (hasReaderFailed)
      this.#verdict.firstChild.append(make("a.button", { href: "/settings" }, "Check the reader"));
    if (error.status === 0) on("connection", () => state.problem || again(), signal);
  }
}

const doubt = () =>
  notice("warning", [
    make("b", "Probably not in these recordings. "),
    "These are the nearest moments. Other words may find it.",
  ]);

/** An answer's words, in which each time is a button that plays it. */
const pressable = (pieces, theatre) =>
  pieces.map(({ text, video, time_s }) => {
    const onclick = () => theatre.playAt(video, time_s);
    return video ? make("button.time", { onclick, title: `Play ${titleOf(video)} at ${text}` }, text) : text;
  });

/** What follows "I can't tell", as a sentence of its own. */
function reasonIn([first, ...rest]) {
  const text = first.text.replace(/^I can.t tell[.:,]?\s*/, "");
  if (rest.length) return [{ ...first, text }, ...rest];
  return [{ text: text && sentence(text) }];
}

function answer({ status, pieces, model, moments, steps, needs_reader }, theatre) {
  const done = steps.map((summary) => make("li", summary));
  const work =
    steps.length > 0 &&
    make("details", make("summary.muted", `The reader took ${count(steps.length, "step")}`), make("ol.steps.muted", done));
  if (status !== "ok") {
    const reason =
      status === "unparsed" ? "The reader's reply held no answer." : pressable(reasonIn(pieces), theatre);
    const next = moments.length
      ? "The nearest moments are below. Look at them, or ask in other words."
      : "Try other dates or other words.";
    return make(
      "section.answer.unknown",
      make("h2", "No answer"),
      make("p.words", "I can’t tell. ", reason),
      make("p.muted", next),
      needs_reader && make("p", make("a", { href: "/settings" }, "Choose a capable reader"), " for such questions."),
      work,
    );
  }
  const source = model ? `Read by ${fileName(model)}` : "Worked out from the moments below";
  return make(
    "section.answer",
    make("h2", "Answer"),
    make(model ? "p.words.read" : "p.words", pressable(pieces, theatre)),
    make("p.muted", source),
    work,
  );
}
