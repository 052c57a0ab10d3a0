// A palace's story: each visit in order, with its pictures and what was done.

import { clock, make } from "/shared/parts.js";
import { playInDialog } from "./moments.js";
import { state } from "./state.js";
import { button, dialog, field, refill } from "./ui.js";
import { dayAndTime, joined, length, span, titleOf } from "./words.js";

const AT_A_TIME = 60;

export const actionWords = ({ verb, name }) => (verb && name ? `${verb}: ${name}` : verb || name);

export class Story {
  element = make("ol.story");
  #shown = AT_A_TIME;

  /** `stillOf` gives a moment's picture, and `correct` is called with an interaction. */
  constructor(stillOf, correct) {
    Object.assign(this, { stillOf, correct });
  }

  /** `nameOf` gives a zone's name from its key. */
  show(visits, nameOf) {
    const more = () => {
      this.#shown += AT_A_TIME;
      this.show(visits, nameOf);
    };
    const rows = visits.slice(0, this.#shown).map((visit, place) => {
      const startsRecording = visit.moment.video !== visits[place - 1]?.moment.video;
      return [startsRecording && heading(visit.moment.video), this.#visit(visit, nameOf(visit.zone))];
    });
    const left = visits.length - this.#shown;
    refill(this.element, rows, left > 0 && make("li", button("", `Show more (${left} left)`, more)));
  }

  #visit({ moment, pictures, interactions, actions }, place) {
    const picture = (each) =>
      make(
        "button.card",
        { ariaLabel: `Play ${place} at ${clock(each.start_s)}`, onclick: () => playInDialog(place, each) },
        this.stillOf("story", each),
      );
    const done = [...interactions, ...actions].sort((a, b) => a.moment.start_s - b.moment.start_s);
    return make(
      "li.visit",
      make(
        "div.what",
        make("b.one-line", place),
        make("span.muted", joined(span(moment), length(moment.end_s - moment.start_s))),
        make(
          "ul",
          done.map((each) => this.#action(each)),
        ),
      ),
      make("div.pictures", pictures.map(picture)),
    );
  }

  #action(action) {
    const words = actionWords(action);
    const at = clock(action.moment.start_s);
    const play = { title: action.caption ?? undefined, onclick: () => playInDialog(words, action.moment) };
    return make(
      "li.row",
      make("button.done", play, make("span.time", at), " ", words),
      action.key && button(".quiet.square", `Change ${words} at ${at}`, () => this.correct(action), "edit"),
    );
  }
}

function heading(video) {
  const recording = state.library?.recordings.find((each) => each.video === video);
  return make("li", make("h3.one-line", joined(titleOf(video), dayAndTime(recording?.recorded_at))));
}

/** `apply` is called with the change and with the words that tell of it. */
export function askForAction(action, apply) {
  const words = actionWords(action);
  const verb = make("input", { value: action.verb, maxLength: 200, placeholder: "handling", autofocus: true });
  const name = make("input", { value: action.name, maxLength: 200, required: true });
  const finish = (change, done) => {
    opened.close();
    return apply({ kind: "interaction", key: action.key, ...change }, done);
  };
  const onsubmit = (event) => {
    event.preventDefault();
    finish({ action: "rename", verb: verb.value, to: name.value }, `Changed “${words}”.`);
  };
  const opened = dialog(
    `Change “${words}” at ${clock(action.moment.start_s)}`,
    make(
      "form.stack",
      { onsubmit },
      make("div.pair", field("What was done", verb), field("With what", name)),
      make(
        "div.row.ends",
        button(".danger", "It did not happen", () => finish({ action: "delete" }, `Deleted “${words}”.`)),
        make("button.button.primary", "Change"),
      ),
    ),
  );
}
