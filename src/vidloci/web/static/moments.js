// A moment, as the pages show it.

import { make } from "/shared/parts.js";
import { address, respond } from "./api.js";
import { searchLike } from "./box.js";
import { downloadClip, trimClip } from "./clips.js";
import { Player } from "./player.js";
import { frameAddress } from "./state.js";
import { button, dialog, icon } from "./ui.js";

const REASONS = { picture: "Picture", speech: "Said", text: "On screen", palace: "In the palace" };
const MEANINGS = {
  picture: "The picture matches",
  speech: "The words that are spoken match",
  text: "The text on the screen matches",
  palace: "The palace holds it",
};

export const reasons = ({ found_by }) =>
  found_by.map((track) =>
    make(`span.chip.${track}`, { title: MEANINGS[track] }, icon(track), REASONS[track]),
  );

export const watchAddress = ({ video, start_s }, q) =>
  address("/watch", { video, t: start_s?.toFixed(2), q });

export function findSimilar(frameOnShow) {
  const search = async () => {
    const { video, time_s } = frameOnShow();
    const response = await respond(frameAddress(video, time_s, "large"));
    await searchLike(await response.blob());
  };
  return button("", "Find similar", search, "picture");
}

export const actionsFor = (moment, q) => [
  button("", "Download clip", () => downloadClip(moment), "download"),
  button("", "Trim", () => trimClip(moment), "cut"),
  make("a.button", { href: watchAddress(moment, q) }, icon("film"), "Open recording"),
];

export function playInDialog(title, moment) {
  const player = new Player();
  const opened = dialog(title, player.element, make("div.row", actionsFor(moment)));
  opened.style.setProperty("--wide", "880px");
  opened.addEventListener("close", () => player.close());
  player.show(moment.video, moment.start_s, true);
  player.video.focus();
}
