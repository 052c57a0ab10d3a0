// A search or a question: its moments come first, and the answer follows.

import { fill, make } from "/shared/parts.js";
import { address, get, route, search as steps } from "../api.js";
import { narrowingOf } from "../box.js";
import { actionsFor, findSimilar, reasons } from "../moments.js";
import { go, note } from "../navigation.js";
import { Player } from "../player.js";
import { progress } from "../progress.js";
import { on, state } from "../state.js";
import { button, downloadClip, failure, icon, marked, nothing, notice, refill, still, waiting } from "../ui.js";
import { count, dayAndTime, fileName, joined, sentence, shortDay, span, titleOf } from "../words.js";

export default function search(values, signal) {
  const page = new SearchPage(values, signal);
  return { title: page.asked.q || "A photograph", content: page.element };
}

class SearchPage {
  #working = make("div", { role: "status" });
  #verdict = make("div.stack", { ariaLive: "polite" });
  #remarks = make("div.stack", { "--gap": "4px" });
  #earlier = make("div.stack.earlier", { "--gap": "6px" });
  #words = null;

  constructor(values, signal) {
    const questions = values.getAll("q");
    this.narrowing = narrowingOf(values);
    this.asked = { q: questions.at(-1) ?? "", earlier: questions.slice(0, -1), mode: values.get("mode"), ...this.narrowing };
    this.signal = signal;
    this.theatre = new Theatre(this.asked.q, signal);
    const heading = make("header.row.asked", make("h1", this.asked.q || "Like this photograph"), this.#chips(), this.#working);
    this.element = make("div.stack", { "--gap": "16px" }, this.#earlier, heading, this.#verdict, this.theatre.element, this.#remarks);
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
      const photo = name === "like" && make("img", { src: route(`photos/${encodeURIComponent(like)}`), alt: "" });
      return make("a.chip.removable", { href, ariaLabel: `${label}: remove` }, photo, make("span.one-line", label), icon("close"));
    };
    return Object.entries(labels).filter(([, label]) => label).map(chip);
  }

  #showEarlier(answers) {
    const { earlier } = this.asked;
    const turn = (q, place) => make("p", make("a", { href: this.#address({ q: earlier.slice(0, place + 1), mode: null }) }, q), answers[place]);
    fill(this.#earlier, earlier.map(turn));
  }

  /** The server has them already, since the follow-up needed them. */
  async #fetchEarlier() {
    const { earlier } = this.asked;
    const ask = (q, place) => get("search", { ...this.narrowing, q, earlier: earlier.slice(0, place) }, this.signal);
    const results = await Promise.all(earlier.map(ask));
    this.#showEarlier(results.map(({ answer }) => answer && make("span.muted", answer)));
  }

  async #run() {
    fill(this.#verdict);
    fill(this.#remarks);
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
      fill(this.#verdict, make("section.answer", { ariaBusy: "true" }, make("h2", "Answer"), this.#words, make("p.muted", "\u00a0")));
    } else if (step.event === "loading") {
      this.#say("Loading the models, which the first time takes a few minutes");
    } else if (step.event === "moments") {
      this.theatre.show(step.moments);
      this.#say(step.is_rough ? "Looking more closely" : "Reading the frames");
      if (!step.is_rough) fill(this.#words, "Reading the frames…");
    } else if (step.event === "words") {
      if (this.#words.classList.contains("pending")) fill(this.#words).classList.remove("pending");
      this.#words.append(step.words);
    } else if (step.event === "result") {
      this.#finish(step);
    }
  }

  #finish(result) {
    const { moments, searched, waiting: unindexed, partial } = result;
    this.theatre.show(moments, this.#followUp(result));
    fill(this.#working, make("p.muted", `${count(moments.length, "moment")} in ${count(searched, "recording")}`));
    const again = () => button("", "Search again", () => this.#run());
    fill(this.#verdict,
      result.kind === "ask" ? answer(result) : !moments.length ? this.#nothingFound(result) : result.is_doubtful && doubt(),
      unindexed > 0 && notice("info", `${count(unindexed, "recording")} had not been indexed yet, and so could not be searched.`, again()));
    const unheard = partial > 0 && `Speech or text on screen is still to be indexed in ${count(partial, "recording")}.`;
    const notes = [...result.notes.map(sentence), unheard].filter(Boolean);
    fill(this.#remarks, moments.length > 0 && notes.map((each) => make("p.muted", each)));
  }

  #nothingFound({ notes }) {
    const { since, until } = this.narrowing;
    const wider = (since || until) && make("a.button.primary", { href: this.#address({ since: null, until: null }) }, "Search all dates");
    return nothing("search", "No moments", `${notes.map(sentence).join(" ")} Try other dates or other words.`, wider);
  }

  #followUp({ kind }) {
    const { q, earlier } = this.asked;
    if (!q) return null;
    const label = kind === "ask" ? "Ask a follow-up" : "Ask about this";
    const words = make("input.grow", { placeholder: label, ariaLabel: label, required: true, maxLength: 2000 });
    const onsubmit = (event) => {
      event.preventDefault();
      if (words.value.trim()) go(this.#address({ q: [...earlier, q, words.value.trim()], mode: null }));
    };
    return make("form.row", { onsubmit }, words, make("button.button.primary.square", { ariaLabel: "Ask" }, icon("go")));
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
      fill(this.#verdict, notice("info", `${sentence(error.message)} This search will run as soon as it can.`), progress(signal));
      const isSearchable = ({ video, tracks }) => tracks.length && [video, null].includes(this.asked.video);
      return on("status", () => state.library.recordings.some(isSearchable) && again(), signal);
    }
    const hasReaderFailed = error.status === 400 && this.#words && this.theatre.moments.length > 0;
    fill(this.#verdict, failure(error, again));
    if (hasReaderFailed) this.#verdict.firstChild.append(make("a.button", { href: "/settings" }, "Check the reader"));
    if (error.status === 0) on("connection", () => state.problem || again(), signal);
  }
}

const doubt = () => notice("warning", [make("b", "Probably not in these recordings. "), "These are the nearest moments. Other words may find it."]);

function answer({ status, answer: words, answer_confidence, model, moments }) {
  if (status !== "ok") {
    const reason = status === "unparsed" ? "The reader's reply held no answer." : words.replace(/^I can.t tell[.:,]?\s*/, "");
    const next = moments.length ? "The nearest moments are below. Look at them, or ask in other words." : "Try other dates or other words.";
    return make("section.answer.unknown", make("h2", "No answer"), make("p.words", "I can’t tell. ", reason && sentence(reason)), make("p.muted", next));
  }
  const chance = answer_confidence !== null && `${Math.round(100 * answer_confidence)}% likely to be right`;
  const source = model ? `Read from the frames by ${fileName(model)}` : "Worked out from the moments below";
  return make("section.answer", make("h2", "Answer"), make("p.words", words), make("p.muted", joined(chance, source)));
}

/** The player, beside the list of moments. */
class Theatre {
  moments = [];
  #chosen = null;
  #hasPlayed = false;
  #cover = make("button.cover", { onclick: () => this.#play(this.#chosen) });
  #about = make("div.row.about");
  #next = make("div");
  #list = make("ol.moments", { ariaLabel: "Moments, best first" });
  #stills = new Map();

  constructor(query, signal) {
    this.query = query;
    this.player = new Player(signal);
    this.player.element.append(this.#cover);
    this.element = make("div.theatre", this.player.element, this.#about, make("div.stack.beside", this.#next, this.#list));
  }

  showPlaceholders() {
    if (this.moments.length) return;
    this.element.hidden = false;
    this.element.classList.add("is-loading");
    this.player.video.inert = this.#cover.inert = true;
    fill(this.#list, Array.from({ length: 5 }, () => make("li.moment", { ariaHidden: "true" }, make("span.still"), make("span.lines"))));
  }

  removePlaceholders() {
    this.element.hidden = !this.moments.length;
  }

  /** A closer look may change the moments, but never what is playing. */
  show(moments, followUp) {
    this.moments = moments;
    this.element.hidden = !moments.length;
    this.element.classList.remove("is-loading");
    fill(this.#next, followUp);
    if (moments.length && !this.#hasPlayed) this.#offer(moments[new URLSearchParams(location.search).get("moment") - 1] ?? moments[0]);
    refill(this.#list, moments.map((moment, place) => this.#row(moment, place)));
    this.#markChosen();
  }

  #offer(moment) {
    const src = route("picture", { video: moment.video, time_s: moment.frame_s, size: "large" });
    if (this.#cover.firstChild?.getAttribute("src") !== src) fill(this.#cover, make("img", { src, alt: "" }), icon("play"));
    this.#cover.ariaLabel = `Play ${titleOf(moment.video)} at ${span(moment)}`;
    this.#cover.inert = false;
    this.#choose(moment);
  }

  #choose(moment) {
    this.#chosen = moment;
    const title = make("div.grow", make("h2.one-line", { title: moment.video }, titleOf(moment.video)), make("p.muted", joined(span(moment), dayAndTime(moment.recorded_at))));
    const onShow = () => ({ video: moment.video, time_s: this.#hasPlayed ? this.player.time : moment.frame_s });
    fill(this.#about, title, actionsFor(moment, this.query), findSimilar(onShow));
  }

  #play(moment) {
    const wasOnCover = document.activeElement === this.#cover;
    this.#hasPlayed = true;
    this.#cover.hidden = true;
    this.player.video.inert = false;
    this.player.video.poster = route("picture", { video: moment.video, time_s: moment.frame_s });
    this.player.show(moment.video, moment.start_s, true);
    if (wasOnCover) this.player.video.focus();
    note({ moment: this.moments.indexOf(moment) + 1 });
    this.#choose(moment);
    this.#markChosen();
  }

  #markChosen() {
    const isChosen = ({ video, start_s, end_s }) => video === this.#chosen.video && start_s <= this.#chosen.frame_s && this.#chosen.frame_s <= end_s;
    const chosen = this.moments.findIndex(isChosen);
    [...this.#list.children].forEach((row, place) => (row.ariaCurrent = place === chosen ? "true" : null));
  }

  #row(moment, place) {
    const key = `${moment.video} ${moment.frame_s}`;
    const picture = this.#stills.get(key) ?? still(moment.video, moment.frame_s);
    this.#stills.set(key, picture);
    const words = this.query.split(/[^\p{L}\p{N}]+/u).filter((word) => word.length > 3);
    const open = make("button.open", { onclick: () => this.#play(moment), "data-key": `moment ${place}` },
      fill(picture, picture.firstChild, make("span.badge", span(moment))),
      make("span.lines",
        make("span.name.one-line", { title: moment.video }, titleOf(moment.video)),
        moment.text ? make("q.muted", marked(moment.text, words)) : make("span.muted.one-line", dayAndTime(moment.recorded_at)),
        make("span.row", reasons(moment))));
    return make("li.moment", open, button(".quiet.square", `Download moment ${place + 1}`, () => downloadClip(moment), "download"));
  }
}
