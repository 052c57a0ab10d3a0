// Small parts that several pages use.

import { fill, make } from "/shared/parts.js";
import { frameAddress } from "./state.js";
import { sentence } from "./words.js";

const SVG = "http://www.w3.org/2000/svg";
const circle = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
const ICONS = {
  search: `${circle(10.5, 10.5, 6.5)}M15.5 15.5L20 20`,
  picture: `M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 5${circle(15.5, 9, 0.8)}`,
  speech: "M4 5h16v11h-8l-4 4v-4H4zM8 9h8M8 12.3h5",
  text: "M5 8V5h14v3M12 5v14M9 19h6",
  palace: "M4 20V10l8-6 8 6v10zM10 20v-6h4v6",
  library: "M4 4h7v7H4zM14 4h6v7h-6zM4 14h7v6H4zM14 14h6v6h-6z",
  settings: `M4 8h9M18 8h2M4 16h2M11 16h9${circle(15.5, 8, 2.5)}${circle(8.5, 16, 2.5)}`,
  narrow: "M4 7h16M7 12h10M10 17h4",
  play: "M8 5v14l11-7z",
  pause: "M8 5v14M16 5v14",
  download: "M12 4v11M7.5 11l4.5 4.5 4.5-4.5M5 20h14",
  cut: `${circle(6.5, 7, 2.5)}${circle(6.5, 17, 2.5)}M8.6 8.4L20 17M8.6 15.6L20 7`,
  film: "M4 5h16v14H4zM8 5v14M16 5v14M4 12h16",
  close: "M6 6l12 12M18 6L6 18",
  edit: "M4 20l1-4.5L16 4.5 19.5 8 8.5 19zM13.5 7l3.5 3.5",
  redo: "M15 5l5 5-5 5M20 10H10a5 5 0 0 0 0 10h3",
  undo: "M9 5L4 10l5 5M4 10h10a5 5 0 0 1 0 10h-3",
  plus: "M12 5v14M5 12h14",
  go: "M5 12h14M13 6l6 6-6 6",
  check: "M5 12.5l4.5 4.5L19 7",
  info: `${circle(12, 12, 8.5)}M12 11v5M12 8v.1`,
  alert: "M12 4l9 16H3zM12 10v4M12 17v.1",
};
const TONES = { info: "info", warning: "alert", failure: "alert", success: "check" };

/** A drawing of the paths. */
export function drawing(width, height, ...paths) {
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.ariaHidden = "true";
  for (const path of paths) svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", path);
  return svg;
}

export function icon(name) {
  const svg = drawing(24, 24, ICONS[name]);
  svg.classList.add("icon");
  return svg;
}

/** While `act` is under way it shows a spinner and takes no click, and a failure becomes a toast. */
export function button(classes, label, act, iconName) {
  const isSquare = classes.includes("square");
  const named = isSquare ? { ariaLabel: label, title: label } : {};
  const element = make(
    `button.button${classes}`,
    { type: "button", ...named },
    iconName && icon(iconName),
    !isSquare && label,
  );
  element.onclick = async () => {
    if (element.ariaBusy) return;
    element.ariaBusy = "true";
    await attempt(act);
    element.ariaBusy = null;
  };
  return element;
}

export async function attempt(act) {
  try {
    await act();
  } catch (error) {
    if (error.name !== "AbortError") toast(sentence(error.message));
  }
}

export const field = (label, control, hint) =>
  make("label.field", make("span", label), control, hint && make("span.muted", hint));

export const notice = (tone, words, ...actions) =>
  make(
    `div.notice.${tone}`,
    { role: tone === "failure" ? "alert" : undefined },
    icon(TONES[tone]),
    make("div.grow", words),
    actions,
  );

export const failure = (error, retry) =>
  notice("failure", sentence(error.message), retry && button("", "Try again", retry));

export const waiting = (words) => make("p.waiting.muted", words);

/** What a page shows when it has nothing, with what to do next. */
export const nothing = (iconName, title, words, ...actions) =>
  make("div.nothing", icon(iconName), make("h2", title), make("p", words), make("div.row", actions));

export function toast(words, ...actions) {
  const element = make("div.toast", make("span.grow", words), actions);
  fill(document.getElementById("toasts"), element);
  setTimeout(() => element.remove(), 8000);
}

/** Show a modal dialog, which is removed when it closes. */
export function dialog(title, ...content) {
  const close = button(".quiet.square", "Close", () => element.close(), "close");
  const element = make(
    "dialog",
    { ariaLabel: title },
    make("div.stack", make("div.row", make("h2.grow", title), close), content),
  );
  element.addEventListener("close", () => element.remove());
  element.onmousedown = (event) => {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    const isInside = left <= event.x && event.x <= right && top <= event.y && event.y <= bottom;
    if (event.target === element && !isInside) element.close();
  };
  document.body.append(element);
  element.showModal();
  return element;
}

/** Put new children in an element, and keep the keyboard on the one with the same `data-key`. */
export function refill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, children);
  if (key) element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

/** The text, with each place that holds one of the words marked. */
export function marked(text, words) {
  const literal = (word) => word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  if (!words.length) return text;
  const pieces = text.split(new RegExp(`(${words.map(literal).join("|")})`, "i"));
  return pieces.map((piece, place) => (place % 2 ? make("mark", piece) : piece));
}

/** The arrow keys move among a list's buttons, which together take one stop of Tab. */
export function roving(list, selector) {
  list.addEventListener("keydown", (event) => {
    const items = [...list.querySelectorAll(selector)];
    const place = items.indexOf(event.target);
    const next = {
      ArrowDown: place + 1,
      ArrowRight: place + 1,
      ArrowUp: place - 1,
      ArrowLeft: place - 1,
      Home: 0,
      End: -1,
    };
    if (place < 0 || !(event.key in next) || event.altKey) return;
    event.preventDefault();
    const target = items.at(next[event.key] % items.length);
    for (const item of items) item.tabIndex = item === target ? 0 : -1;
    target.focus();
  });
  return list;
}

// A browser has six connections to a server. Pictures take three at most, so a question never waits for them.

const AT_ONCE = 3;
const wanted = new Map();
const inView = new Set();
let loading = 0;

const watcher = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) inView[isIntersecting ? "add" : "delete"](target);
    loadNext();
  },
  { rootMargin: "400px" },
);

function loadNext() {
  for (const image of inView) {
    if (loading >= AT_ONCE) return;
    inView.delete(image);
    if (!wanted.has(image)) continue;
    watcher.unobserve(image);
    loading += 1;
    image.onload = image.onerror = ({ type }) => {
      if (type === "error") image.replaceWith(icon("film"));
      loading -= 1;
      loadNext();
    };
    image.src = wanted.get(image);
    wanted.delete(image);
  }
}

/** Forget the pictures of a page that has been left. */
export function dropPictures() {
  watcher.disconnect();
  wanted.clear();
  inView.clear();
}

/** A frame that loads once it is near the window. With no time, one that stands for the video. */
export function still(video, time_s, ...overlays) {
  const image = make("img", { alt: "" });
  wanted.set(image, frameAddress(video, time_s));
  watcher.observe(image);
  return make("span.still", image, overlays);
}
