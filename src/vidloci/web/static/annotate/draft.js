// One question's edits on their way to the file. Only what changed is sent, with what it was before,
// so the server keeps another tab's work on the other fields, and refuses to overwrite the same one.

import { route, send } from "../api.js";

const PATIENCE_MS = 4000;
const RETRY_MS = 1500;
const TOGETHER = ["options", "answer"]; // an answer is a place among the options

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);
const pick = (fields, names) => Object.fromEntries(names.map((name) => [name, fields[name]]));

export class Draft {
  error = null;
  #unconfirmed = null; // the server may or may not have it, so it is sent again before anything newer
  #saving = Promise.resolve();

  /** `show` is called whenever `saved`, `fields` or `error` changes. */
  constructor(path, saved, show) {
    Object.assign(this, { path, saved, fields: { ...saved }, show });
  }

  get changed() {
    return Object.keys(this.fields).filter((name) => !same(this.fields[name], this.saved[name]));
  }

  get isSaved() {
    return !this.changed.length && !this.#unconfirmed;
  }

  /** Resolves once all is saved, or once saving has failed. */
  edit(fields = {}) {
    Object.assign(this.fields, fields);
    this.show();
    this.#saving = this.#saving.then(() => this.#save());
    return this.#saving;
  }

  /** After a conflict: take the file's fields, and put this tab's changes over them if they are to be kept. */
  settle(saved, keepsOwn) {
    const own = keepsOwn ? pick(this.fields, this.#toSend()) : {};
    Object.assign(this, { saved, fields: { ...saved }, error: null });
    return this.edit(own);
  }

  #toSend() {
    const { changed } = this;
    return changed.some((name) => TOGETHER.includes(name))
      ? [...new Set([...changed, ...TOGETHER])]
      : changed;
  }

  async #save() {
    try {
      while (!this.isSaved) await this.#sendOnce();
      this.error = null;
    } catch (error) {
      this.error = error;
      const mayPass = !error.status || error.status === 410;
      clearTimeout(this.retry);
      if (mayPass) this.retry = setTimeout(() => this.edit(), RETRY_MS);
      if (error.status) this.#unconfirmed = null;
      // An acceptance that was refused must not slip in with a later edit.
      if (!mayPass) this.fields.reviewed = this.saved.reviewed;
    }
    this.show();
  }

  async #sendOnce() {
    const names = this.#toSend();
    // To accept a question is to vouch for all of it, as this tab shows it.
    const basis = names.includes("reviewed") && this.fields.reviewed ? Object.keys(this.saved) : names;
    const change = (this.#unconfirmed ??= {
      before: pick(this.saved, basis),
      after: pick(this.fields, names),
    });
    const saved = await send("PATCH", route(this.path), change, AbortSignal.timeout(PATIENCE_MS));
    const sent = { ...this.saved, ...change.after };
    const newer = Object.keys(this.fields).filter((name) => !same(this.fields[name], sent[name]));
    this.fields = { ...saved, ...pick(this.fields, newer) };
    this.saved = saved;
    this.#unconfirmed = null;
  }
}
