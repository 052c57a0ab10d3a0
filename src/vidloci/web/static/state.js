// What every page knows of the server. It is kept fresh by polling, which outlasts a restart.

import { get, route, send } from "./api.js";

const POLL_MS = 1000;
const changes = new EventTarget();

export const state = { status: null, library: null, problem: null };

/** Call `listener` at each change of `status`, `library`, `palaces` or `connection`, until the signal ends. */
export function on(name, listener, signal) {
  changes.addEventListener(name, listener, { signal });
}

export async function refresh() {
  const before = { ...state };
  try {
    const status = await get("status", {}, AbortSignal.timeout(10_000));
    if (status.library_revision !== state.library?.revision) state.library = await get("library");
    Object.assign(state, { status, problem: null });
  } catch (error) {
    state.problem = error;
  }
  const changed = {
    library: state.library !== before.library,
    palaces: state.status?.palaces_revision !== before.status?.palaces_revision,
    status: !state.problem,
    connection: !state.problem !== !before.problem,
  };
  for (const name in changed) if (changed[name]) changes.dispatchEvent(new Event(name));
}

export async function keepFresh() {
  for (;;) {
    if (!document.hidden || !state.status) await refresh();
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}

export const recordingOf = (video) => state.library?.recordings.find((each) => each.video === video);

/** A frame's address. It changes with the file, since a browser reuses a picture that the page has shown. */
export const frameAddress = (video, time_s, size) =>
  route("picture", { video, time_s, size, version: recordingOf(video)?.version });

export async function setPaused(paused) {
  await send("PUT", route("indexing"), { paused });
  await refresh();
}
