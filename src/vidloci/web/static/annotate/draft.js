// One question's edits on their way to the file. The server takes a change only if it was made to the
// version that the file holds. Otherwise the draft merges the two, field by field, against the version
// that its edits started from. A field that both changed is a conflict, which the user settles.

import { get, route, send } from "../api.js";

const PATIENCE_MS = 4000;
const RETRY_MS = 1500;
const PASSING = [0, 401, 410]; // the server is away, or another has its address for now
// An answer is a place among the options, so the two are merged as one.
const FIELDS = {
  question: ["question"],
  answer: ["options", "answer"],
  unanswerable: ["unanswerable"],
  keyframes: ["keyframes_s"],
  acceptance: ["reviewed"],
};

const keysOf = (names) => names.flatMap((name) => FIELDS[name]);
const pick = (version, names) => Object.fromEntries(keysOf(names).map((key) => [key, version[key]]));
const differences = (one, other) =>
  Object.keys(FIELDS).filter(
    (name) => JSON.stringify(pick(one, [name])) !== JSON.stringify(pick(other, [name])),
  );

export class Draft {
  error = null;
  /** The fields for which `fields` has this tab's value, and `saved` has another tab's. */
  conflicts = [];
  /** The fields that another tab changed before this one's acceptance arrived, which was then dropped. */
  unseen = [];
  #unconfirmed = null; // the server may or may not have it, so it is sent again before anything newer
  #saving = Promise.resolve();

  /** `show` is called after each change to the draft. */
  constructor(path, saved, show) {
    Object.assign(this, { path, saved, fields: { ...saved }, show });
  }

  get isSaved() {
    return !this.#changed.length && !this.#unconfirmed;
  }

  get #changed() {
    return differences(this.fields, this.saved);
  }

  get #toSend() {
    return this.#changed.filter((name) => !this.conflicts.includes(name));
  }

  /** Resolves once all but the conflicts is saved, or once saving has failed. */
  edit(fields = {}) {
    Object.assign(this.fields, fields);
    this.conflicts = this.conflicts.filter((name) => this.#changed.includes(name));
    this.unseen = [];
    if (this.conflicts.length) this.fields.reviewed &&= this.saved.reviewed;
    this.show();
    return this.#saveNext();
  }

  settle(name, keepsOwn) {
    this.conflicts = this.conflicts.filter((other) => other !== name);
    return this.edit(keepsOwn ? {} : pick(this.saved, [name]));
  }

  #saveNext() {
    this.#saving = this.#saving.then(() => this.#save());
    return this.#saving;
  }

  async #save() {
    clearTimeout(this.retry);
    try {
      while (this.#unconfirmed || this.#toSend.length) await this.#sendOnce();
      this.error = null;
    } catch (error) {
      this.error = error;
      if (PASSING.includes(error.status ?? 0)) {
        this.retry = setTimeout(() => this.#saveNext(), RETRY_MS);
      } else {
        this.#unconfirmed = null;
        this.fields.reviewed = this.saved.reviewed; // a refused acceptance must not slip in with a later edit
      }
    }
    this.show();
  }

  async #sendOnce() {
    this.#unconfirmed ??= { before: this.saved, after: pick(this.fields, this.#toSend) };
    const { before, after } = this.#unconfirmed;
    const sent = { ...before, ...after };
    const patience = AbortSignal.timeout(PATIENCE_MS);
    try {
      const file = await send("PATCH", route(this.path), { before, after }, patience);
      const tidied = differences(sent, before); // the server may have trimmed or sorted these
      this.#merge(sent, file, tidied);
    } catch (error) {
      if (error.status !== 409) throw error;
      const file = (await get(this.path, {}, patience)).fields;
      const missing = differences(sent, file);
      const arrived = differences(sent, before).filter((name) => !missing.includes(name));
      this.#merge({ ...before, ...pick(sent, arrived) }, file, arrived);
    }
    this.#unconfirmed = null;
    this.show();
  }

  /** `base` is the version that the unsaved edits started from. The file's `own` fields came from this tab. */
  #merge(base, file, own) {
    const mine = [...this.conflicts, ...differences(this.fields, base)];
    const theirs = differences(file, base).filter((name) => !own.includes(name));
    this.fields = { ...file, ...pick(this.fields, mine) };
    this.saved = file;
    const contested = [...this.conflicts, ...theirs];
    this.conflicts = this.#changed.filter((name) => contested.includes(name));
    // To accept a question is to vouch for all of it, as this tab showed it.
    if (theirs.length && this.fields.reviewed && !file.reviewed) {
      this.fields.reviewed = false;
      this.unseen = theirs;
    }
  }
}
