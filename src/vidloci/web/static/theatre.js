// The player, beside a search's list of moments.

import { fill, make } from "/shared/parts.js";
import { downloadClip } from "./clips.js";
import { actionsFor, findSimilar, reasons } from "./moments.js";
import { note } from "./navigation.js";
import { Player } from "./player.js";
import { frameAddress } from "./state.js";
import { button, icon, marked, refill, still } from "./ui.js";
import { dayAndTime, joined, span, titleOf } from "./words.js";

const WEAK_ODDS = 0.2; // of the best moment's, as for `--clips`

const odds = ({ score }) => score / (1 - score);

export class Theatre {
  moments = [];
  remarks = make("div.stack", { "--gap": "4px" });
  #chosen = null;
  #hasPlayed = false;
  #isDoubtful = false;
  #cover = make("button.cover", { onclick: () => this.#play(this.#chosen) });
  #about = make("div.row.about");
  #list = make("ol.moments", { ariaLabel: "Moments, best first" });
  #stills = new Map();

  constructor(query, followUp, signal) {
    this.query = query;
    this.player = new Player(signal);
    this.player.element.append(this.#cover);
    this.element = make(
      "div.theatre",
      this.player.element,
      this.#about,
      this.remarks,
      make("div.stack.beside", followUp, this.#list),
    );
  }

  showPlaceholders() {
    if (this.moments.length) return;
    this.element.hidden = false;
    this.element.classList.add("is-loading");
    this.player.video.inert = this.#cover.inert = true;
    fill(
      this.#list,
      Array.from({ length: 5 }, () =>
        make("li.moment", { ariaHidden: "true" }, make("span.still"), make("span.lines")),
      ),
    );
  }

  removePlaceholders() {
    this.element.hidden = !this.moments.length;
  }

  /** A closer look may change the moments, but never what is playing. */
  show(moments, isDoubtful = false) {
    this.moments = moments;
    this.#isDoubtful = isDoubtful;
    this.element.hidden = !moments.length;
    this.element.classList.remove("is-loading");
    if (moments.length && !this.#hasPlayed)
      this.#offer(moments[new URLSearchParams(location.search).get("moment") - 1] ?? moments[0]);
    refill(
      this.#list,
      moments.map((moment, place) => this.#row(moment, place)),
    );
    this.#markChosen();
  }

  /** Play a time that an answer names. Its recording's nearest moment becomes the chosen one. */
  playAt(video, time_s) {
    const away = ({ start_s, end_s }) => Math.max(0, Math.floor(start_s) - time_s, time_s - Math.ceil(end_s));
    const [nearest] = this.moments.filter((each) => each.video === video).sort((a, b) => away(a) - away(b));
    this.#play(nearest, time_s);
    this.player.element.scrollIntoView({ block: "nearest" });
  }

  #offer(moment) {
    const src = frameAddress(moment.video, moment.frame_s, "large");
    if (this.#cover.firstChild?.getAttribute("src") !== src)
      fill(this.#cover, make("img", { src, alt: "" }), icon("play"));
    this.#cover.ariaLabel = `Play ${titleOf(moment.video)} at ${span(moment)}`;
    this.#cover.inert = false;
    this.#choose(moment);
  }

  #choose(moment) {
    this.#chosen = moment;
    const title = make(
      "div.grow",
      make("h2.one-line", { title: moment.video }, titleOf(moment.video)),
      make("p.muted", joined(span(moment), dayAndTime(moment.recorded_at))),
    );
    const onShow = () => ({
      video: moment.video,
      time_s: this.#hasPlayed ? this.player.time : moment.frame_s,
    });
    fill(this.#about, title, actionsFor(moment, this.query), findSimilar(onShow));
  }

  #play(moment, time_s = moment.start_s) {
    const wasOnCover = document.activeElement === this.#cover;
    this.#hasPlayed = true;
    this.#cover.hidden = true;
    this.player.video.inert = false;
    this.player.video.poster = frameAddress(moment.video, moment.frame_s);
    this.player.show(moment.video, time_s, true);
    if (wasOnCover) this.player.video.focus();
    note({ moment: this.moments.indexOf(moment) + 1 });
    this.#choose(moment);
    this.#markChosen();
  }

  #markChosen() {
    const isChosen = ({ video, start_s, end_s }) =>
      video === this.#chosen.video && start_s <= this.#chosen.frame_s && this.#chosen.frame_s <= end_s;
    const chosen = this.moments.findIndex(isChosen);
    [...this.#list.children].forEach((row, place) => (row.ariaCurrent = place === chosen ? "true" : null));
  }

  #row(moment, place) {
    const key = frameAddress(moment.video, moment.frame_s);
    const picture = this.#stills.get(key) ?? still(moment.video, moment.frame_s);
    this.#stills.set(key, picture);
    const words = this.query.split(/[^\p{L}\p{N}]+/u).filter((word) => word.length > 3);
    const open = make(
      "button.open",
      { onclick: () => this.#play(moment), "data-key": `moment ${place}` },
      fill(picture, picture.firstChild, make("span.badge", span(moment))),
      make(
        "span.lines",
        make("span.name.one-line", { title: moment.video }, titleOf(moment.video)),
        moment.text
          ? make("q.muted", marked(moment.text, words))
          : make("span.muted.one-line", dayAndTime(moment.recorded_at)),
        make("span.row", reasons(moment)),
      ),
    );
    const isWeak =
      this.#isDoubtful || (moment.score !== null && odds(moment) < WEAK_ODDS * odds(this.moments[0]));
    return make(
      isWeak ? "li.moment.weak" : "li.moment",
      open,
      button(".quiet.square", `Download moment ${place + 1}`, () => downloadClip(moment), "download"),
    );
  }
}
