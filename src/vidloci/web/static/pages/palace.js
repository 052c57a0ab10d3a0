// The palace: rooms and zones as a map, what happened in order, where each thing was last, and corrections.

import { clock, fill, make } from "/shared/parts.js";
import { address, get, respond, route, send } from "../api.js";
import { askWhatToMap, sourceName, startMapping } from "../mapping.js";
import { playInDialog } from "../moments.js";
import { go } from "../navigation.js";
import { progress } from "../progress.js";
import { on, refresh, state } from "../state.js";
import { askForAction, Story } from "../story.js";
import {
  attempt,
  button,
  dialog,
  drawing,
  failure,
  field,
  icon,
  nothing,
  notice,
  refill,
  still,
  toast,
  waiting,
} from "../ui.js";
import { count, joined, length, sentence, titleOf } from "../words.js";

const GOLDEN_ANGLE = 137;
const DELETING = {
  room: "Its zones go with it, and whatever happened in them.",
  zone: "Whatever happened there goes with it.",
  thing: "Its sightings and actions go with it.",
};
const STEPS = { undo: { label: "Undo", done: "Undone." }, redo: { label: "Redo", done: "Redone." } };
const WHAT_IT_IS =
  "A palace is a map of the places in first-person video, with the things that were handled and where each was left. " +
  "Questions about where and in what order use it.";

/** A zone with no name keeps its number only as a label, beside its picture. */
const called = ({ name, is_named }) => (is_named === false ? `Unnamed ${name}` : name);

export default function palace(values, signal) {
  return { title: "Palace", content: new PalacePage(values.get("palace"), signal).element };
}

class PalacePage {
  #tools = make("div.row");
  #summary = make("p.muted");
  #state = make("div.stack");
  #map = make("div.stack", waiting("Opening the palace"));
  #things = make("div.cards", { "--card": "190px" });
  #thingsHeading = make("div.row.grow");
  #filter = make("input", {
    type: "search",
    placeholder: "Find a thing",
    ariaLabel: "Find a thing",
    oninput: () => this.#showThings(),
  });
  #shelf = make(
    "section.stack",
    { hidden: true },
    make("div.row.about", this.#thingsHeading, this.#filter),
    this.#things,
  );
  #story = new Story(
    (key, moment) => this.#still(key, moment),
    (action) => this.#askForAction(action),
  );
  #happened = make("section.stack", { hidden: true }, make("h2", "What happened, in order"), this.#story.element);
  #stills = new Map();
  #zone = null;
  #view = null;
  #edits = Promise.resolve();

  constructor(wanted, signal) {
    Object.assign(this, { wanted, signal });
    this.progress = progress(signal);
    const heading = make(
      "header.row.about",
      make("div.grow", make("h1", "Palace"), this.#summary),
      this.#tools,
    );
    this.element = make("div.stack", { "--gap": "22px" }, heading, this.#state, this.#map, this.#shelf, this.#happened);
    on("palaces", () => this.#load(), signal);
    on("connection", () => state.problem || this.#load(), signal);
    document.addEventListener("keydown", (event) => this.#takeKey(event), { signal });
    this.#load();
  }

  async #load() {
    try {
      const { palaces } = await get("palaces", {}, this.signal);
      this.palaces = palaces;
      const viewable = palaces.filter((each) => each.exists);
      this.listed = viewable.find((each) => each.palace === this.wanted) ?? viewable[0];
      this.#showState();
      this.#show(
        this.listed ? await get("palace", { palace: this.listed.palace }, this.signal) : null,
      );
    } catch (error) {
      this.#show(null);
      fill(
        this.#map,
        failure(error, () => this.#load()),
      );
    }
  }

  #showState() {
    const notices = ({ palace, source, is_mapping, error }) => {
      const stop = async () => {
        await respond(route("palaces/mapping", { palace }), { method: "DELETE" });
        await refresh();
      };
      const meanwhile = `Mapping ${sourceName(source)}. Each recording joins the palace when it is done. You can leave this page.`;
      return [
        is_mapping && notice("info", meanwhile, button("", "Stop", stop)),
        error &&
          notice(
            "failure",
            `Mapping failed. ${sentence(error)}`,
            button("", "Try again", () => startMapping(source)),
            button("", "Dismiss", stop),
          ),
      ];
    };
    fill(this.#state, this.palaces.map(notices), this.palaces.some((each) => each.is_mapping) && this.progress);
  }

  #show(view) {
    this.#view = view;
    this.#showTools();
    this.#shelf.hidden = this.#happened.hidden = !view;
    if (!view) {
      this.#summary.textContent = "";
      const start = button(".primary", "Choose what to map", askWhatToMap, "plus");
      return fill(
        this.#map,
        !this.palaces?.length && nothing("palace", "Nothing has been mapped yet", WHAT_IT_IS, start),
      );
    }
    if (!view.zones.some((zone) => zone.key === this.#zone)) this.#zone = null;
    const counts = ["room", "zone", "thing"].map((kind) => count(view[`${kind}s`].length, kind));
    this.#summary.textContent = joined(sourceName(this.listed.source), ...counts);
    this.#showMap();
    this.#showThings();
  }

  #showTools() {
    if (!this.listed) return fill(this.#tools);
    const options = this.palaces.filter((each) => each.exists).map(
      ({ palace, source }) => new Option(sourceName(source), palace, false, palace === this.listed.palace),
    );
    const choice = make(
      "select",
      { ariaLabel: "Which recordings", onchange: () => go(address("/palace", { palace: choice.value })) },
      options,
    );
    const step = (action) => {
      const element = button("", STEPS[action].label, () => this.#step(action), action);
      element.disabled = !this.#view[`${action}s`];
      element.dataset.key = action;
      return element;
    };
    refill(
      this.#tools,
      this.palaces.filter((each) => !each.palace.endsWith("together.palace.json")).length > 1 && choice,
      this.#view && [step("undo"), step("redo")],
      button("", "Map more", askWhatToMap, "plus"),
      this.#view && button(".quiet", "Delete the palace", () => this.#askToDelete()),
    );
  }

  #still(key, { video, frame_s }) {
    const name = `${key} ${video} ${frame_s}`;
    if (!this.#stills.has(name)) this.#stills.set(name, still(video, frame_s));
    return this.#stills.get(name);
  }

  #showMap() {
    const {
      rooms,
      zones,
      drawing: { size, from_poses, room_boxes, zone_boxes, ways },
    } = this.#view;
    const at = ([x, y, width, height]) => ({ "--x": x, "--y": y, "--width": width, "--height": height });
    const room = (each, place) => {
      const name = make(
        "button.row.one-line",
        { ariaLabel: `Correct the room ${each.name}`, "data-key": `room ${each.key}` },
        make("span.one-line", each.name),
        icon("edit"),
      );
      name.onclick = () => this.#askForCorrection("room", each);
      return (
        each.key in room_boxes &&
        make("div.room", { ...at(room_boxes[each.key]), "--hue": 245 + GOLDEN_ANGLE * place }, name)
      );
    };
    const zone = (each) =>
      make(
        "button.zone",
        {
          ...at(zone_boxes[each.key]),
          title: called(each),
          ariaPressed: each.key === this.#zone,
          "data-key": `zone ${each.key}`,
          onclick: () => this.#chooseZone(each.key),
        },
        each.moment ? this.#still("zone", each.moment) : make("span.still"),
        make("span.one-line", called(each)),
      );
    const map = make(
      "div.map",
      { "--across": size[0], "--down": size[1] },
      rooms.map(room),
      drawing(...size, ...ways),
      zones.map(zone),
    );
    const places = from_poses
      ? "Places come from the camera's poses."
      : "Where a zone is drawn says nothing of where it is.";
    const { scrollLeft } = this.#map.firstChild ?? {};
    refill(
      this.#map,
      make("div.panel.scroll.ground", map),
      make(
        "p.muted",
        `Choose a zone to see what happened there, or to correct it. Dots are ways that the camera took. ${places}`,
      ),
    );
    this.#map.firstChild.scrollLeft = scrollLeft;
  }

  #chooseZone(key) {
    this.#zone = key === this.#zone ? null : key;
    this.#showMap();
    this.#showThings();
    if (this.#zone) this.#thingsHeading.querySelector("button").focus();
  }

  #showThings() {
    const { things, zones } = this.#view;
    const zone = zones.find((each) => each.key === this.#zone);
    const words = this.#filter.value.trim().toLowerCase();
    const shown = things.filter(
      (each) => (!zone || each.zone === zone.key) && each.name.toLowerCase().includes(words),
    );
    const correctZone =
      zone && button("", "Correct this zone", () => this.#askForCorrection("zone", zone), "edit");
    if (correctZone) correctZone.dataset.key = "correct";
    refill(
      this.#thingsHeading,
      make("h2", zone ? (zone.is_named ? `At the ${zone.name}` : "At this place") : "Things, and where each was last"),
      zone && [
        make("span.muted", joined(count(zone.visits, "visit"), length(zone.seconds))),
        correctZone,
        zone.moment && button("", "Play", () => playInDialog(called(zone), zone.moment), "play"),
        button(".quiet", "Show all", () => this.#chooseZone(zone.key)),
      ],
    );
    const none = words
      ? "No thing has that name. Try the box at the top, which searches the pictures."
      : "No thing has been named here. Ask where one is, and the pictures are searched.";
    refill(
      this.#things,
      shown.length ? shown.map((each) => this.#thing(each)) : make("p.muted.across", none),
    );
    const visits = this.#view.story.filter((each) => !zone || each.zone === zone.key);
    this.#story.show(visits, (key) => called(zones.find((each) => each.key === key)));
  }

  #thing(thing) {
    const { name, how, moment, relations } = thing;
    const zone = this.#view.zones.find((each) => each.key === thing.zone);
    const where = `${how === "put down" ? "Put down" : "Last seen"} ${zone.is_named ? `at the ${zone.name}` : "here"}`;
    const correct = button(
      ".quiet.square",
      `Correct ${name}`,
      () => this.#askForCorrection("thing", thing),
      "edit",
    );
    correct.dataset.key = `correct ${name}`;
    return make(
      "div.thing",
      make(
        "button.card",
        {
          onclick: () => playInDialog(`${name}: ${where.toLowerCase()}`, moment),
          "data-key": `thing ${name}`,
        },
        this.#still(name, moment),
        make("span.name.one-line", name),
        make("span.muted", [where, ...relations].join(", ")),
        make(
          "span.muted.one-line",
          joined(clock(moment.frame_s), this.#view.videos.length > 1 && titleOf(moment.video)),
        ),
      ),
      correct,
    );
  }

  #askForCorrection(kind, node) {
    const edit = this.#editFromHere();
    const apply = (action, to, done) => {
      opened.close();
      return edit({ action, kind, key: node.key, to }, done);
    };
    const form = (act, ...content) => {
      const onsubmit = (event) => {
        event.preventDefault();
        act();
      };
      return make("form.inline", { onsubmit }, content);
    };
    const name = make("input", { value: node.name, required: true, maxLength: 200, autofocus: true });
    const others = this.#view[`${kind}s`].filter((each) => each.key !== node.key);
    const other = make(
      "select",
      { required: true },
      new Option("Choose…", ""),
      others.map((each) => new Option(called(each), each.key)),
    );
    const rename = () => apply("rename", name.value, `Renamed “${node.name}” to “${name.value.trim()}”.`);
    const merge = () =>
      apply("merge", other.value, `Merged “${node.name}” into “${other.selectedOptions[0].text}”.`);
    const opened = dialog(
      `Correct “${node.name}”`,
      form(rename, field("Name", name), make("button.button.primary", "Rename")),
      others.length > 0 && form(merge, field("It is the same as", other), make("button.button", "Merge")),
      make(
        "div.inline.parted",
        make("p.muted", `${DELETING[kind]} You can undo it.`),
        button(".danger", "Delete", () => apply("delete", "", `Deleted “${node.name}”.`)),
      ),
    );
    name.select();
  }

  #askForAction(action) {
    askForAction(action, this.#editFromHere());
  }

  /** A dialog's edit is refused if the palace changes meanwhile, but not for this page's own edits under way. */
  #editFromHere() {
    const shown = this.#view.revision;
    const revision = this.#edits.then(
      () => this.#view?.revision,
      () => shown,
    );
    return (change, done) => attempt(async () => this.#edit({ revision: await revision, ...change }, done));
  }

  #askToDelete() {
    const { revision } = this.#view;
    const remove = async () => {
      await respond(route("palace", { revision }), { method: "DELETE" });
      opened.close();
      await refresh();
    };
    const opened = dialog(
      "Delete the palace?",
      make("p", "What was mapped of every recording goes, with your corrections. This cannot be undone. The videos stay."),
      make("div.row.ends", button(".danger", "Delete", remove)),
    );
  }

  #step(action) {
    return this.#edit({ action }, STEPS[action].done);
  }

  /** Each edit waits for the one before, since it must name the revision which that one made. */
  #edit(change, done) {
    this.#edits = this.#edits.catch(() => {}).then(() => this.#send(change, done));
    return this.#edits;
  }

  async #send(change, done) {
    const { palace, revision } = this.#view;
    try {
      this.#show(await send("PATCH", route("palace", { palace }), { revision, ...change }));
    } catch (error) {
      if (error.status === 409) await this.#load();
      throw new Error(`Nothing was changed: ${error.message}`);
    }
    toast(done, !STEPS[change.action] && button("", "Undo", () => this.#step("undo")));
    if (document.activeElement === document.body)
      document.querySelector("main").focus({ preventScroll: true });
  }

  #takeKey(event) {
    const isShortcut = event.key.toLowerCase() === "z" && (event.ctrlKey || event.metaKey);
    if (!isShortcut || !this.#view || event.target.closest("input, dialog")) return;
    event.preventDefault();
    attempt(() => this.#step(event.shiftKey ? "redo" : "undo"));
  }
}
