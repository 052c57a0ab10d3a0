// Requests to the server. docs/app.md describes the routes.

export class Refusal extends Error {
  /** A `status` of 0 means that the server did not answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

const SILENT = "the server does not answer";

// In return for its token, the server gives a key, which pages on other ports cannot read.
const given = new URLSearchParams(location.hash.slice(1)).get("key");
if (given) {
  localStorage.setItem("key", given);
  history.replaceState(null, "", location.pathname + location.search);
}

/** An address with a query. Empty values are left out, and a list repeats its name. */
export function address(path, values = {}) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((each) => [name, each]));
  const query = new URLSearchParams(pairs.filter(([, value]) => (value ?? "") !== ""));
  return query.size ? `${path}?${query}` : path;
}

export const route = (path, values) =>
  address(`/api/v1/${path}`, { ...values, key: localStorage.getItem("key") });

export async function respond(url, options = {}) {
  const response = await fetch(url, options).catch((error) => {
    throw error.name === "AbortError" ? error : new Refusal(SILENT, 0);
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(error, response.status);
}

export async function get(path, values, signal) {
  return (await respond(route(path, values), { signal })).json();
}

export async function send(method, url, content, signal) {
  const headers = { "Content-Type": "application/json" };
  return (await respond(url, { method, headers, signal, body: JSON.stringify(content) })).json();
}

/** A body's parts, as they come. */
export async function* partsOf(stream) {
  const reader = stream.getReader();
  for (;;) {
    const { done, value } = await reader.read().catch((error) => {
      throw error.name === "AbortError" ? error : new Refusal(SILENT, 0);
    });
    if (done) return;
    yield value;
  }
}

/** Each step of a search or an answer, up to its result. */
export async function* search(asked, signal) {
  const response = await respond(route("search", asked), {
    signal,
    headers: { Accept: "application/x-ndjson" },
  });
  let rest = "";
  for await (const text of partsOf(response.body.pipeThrough(new TextDecoderStream()))) {
    const lines = (rest + text).split("\n");
    rest = lines.pop();
    for (const step of lines.map((line) => JSON.parse(line))) {
      if (step.event === "failed") throw new Refusal(step.error, step.status);
      yield step;
      if (step.event === "result") return;
    }
  }
  throw new Refusal(SILENT, 0);
}
