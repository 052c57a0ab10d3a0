// Numbers, dates and names as people write them.

import { clock } from "/shared/parts.js";

export const count = (number, thing) => `${number.toLocaleString()} ${thing}${number === 1 ? "" : "s"}`;

/** Its end is rounded up, as in an answer's words. */
export const span = ({ start_s, end_s }) =>
  end_s > start_s ? `${clock(start_s)}–${clock(Math.ceil(end_s))}` : clock(start_s);

export function length(seconds) {
  const minutes = Math.round(seconds / 60);
  if (seconds < 60) return `${Math.round(seconds)} s`;
  return minutes < 60 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

// A recording's time is shown as the clock on its wall showed it, whatever zone the viewer is in.
const onTheWall = (iso) => new Date(iso.length > 10 ? `${iso.slice(0, 19)}Z` : iso);
const written = (iso, options) => onTheWall(iso).toLocaleString(undefined, { ...options, timeZone: "UTC" });

export const longDay = (iso) => written(iso, { dateStyle: "full" });
export const shortDay = (iso) => written(iso, { dateStyle: "medium" });
export const timeOfDay = (iso) => (iso?.length > 10 ? written(iso, { timeStyle: "short" }) : "");
export const dayAndTime = (iso) => (iso ? [shortDay(iso), timeOfDay(iso)].filter(Boolean).join(", ") : "");

export const fileName = (video) => video.split("/").at(-1);
export const folderOf = (video) => video.split("/").slice(0, -1).join("/");
export const titleOf = (video) => fileName(video).replace(/\.\w+$/, "");
export const joined = (...parts) => parts.filter(Boolean).join(" · ");

/** One of the server's messages as a sentence. It keeps the case of a name that it starts with. */
export function sentence(text) {
  const capitalised = /^[a-z']+,? /.test(text) ? text[0].toUpperCase() + text.slice(1) : text;
  return /[.?!]$/.test(text) ? capitalised : `${capitalised}.`;
}
