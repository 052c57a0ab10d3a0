// The frame of the app, and which page goes in it.

import { fill, make } from "/shared/parts.js";
import { Box } from "./box.js";
import { followLinks } from "./navigation.js";
import library from "./pages/library.js";
import palace from "./pages/palace.js";
import search from "./pages/search.js";
import settings from "./pages/settings.js";
import watch from "./pages/watch.js";
import { keepFresh, on, state } from "./state.js";
import { dropPictures, icon, notice } from "./ui.js";
import { sentence } from "./words.js";

const PAGES = { "/": library, "/search": search, "/watch": watch, "/palace": palace, "/settings": settings };
const PLACES = { "/": "Library", "/palace": "Palace", "/settings": "Settings" };

const main = document.querySelector("main");
const places = document.getElementById("places");
const box = new Box(document.getElementById("box"));
let visit = null;

/** A page gets its address's values, and a signal that ends when it is left. It gives its title and content. */
function showPage() {
  const isFirst = !visit;
  visit?.abort();
  visit = new AbortController();
  for (const open of document.querySelectorAll("dialog")) open.close();
  dropPictures();
  const values = new URLSearchParams(location.search);
  const { title, content } = PAGES[location.pathname](values, visit.signal);
  document.title = `${title} · vidloci`;
  fill(main, content);
  box.show(location.pathname === "/search" ? values : new URLSearchParams());
  for (const link of places.children) link.ariaCurrent = link.pathname === location.pathname ? "page" : null;
  if (!isFirst) main.focus({ preventScroll: true });
}

function showConnection() {
  const { problem } = state;
  const stopped = [
    "vidloci does not answer. Start ",
    make("code", "vidloci serve"),
    " again, and this page will go on.",
  ];
  fill(
    document.getElementById("offline"),
    problem && notice("warning", problem.status ? sentence(problem.message) : stopped),
  );
}

fill(
  places,
  Object.entries(PLACES).map(([href, name]) => make("a", { href }, icon(name.toLowerCase()), name)),
);
document.getElementById("skip").onclick = () => main.focus();
window.addEventListener("popstate", () => state.library && showPage());
on("library", () => visit || showPage());
on("connection", showConnection);
on("status", () => (places.dataset.indexing = state.status.indexing.state));
followLinks();
keepFresh();
