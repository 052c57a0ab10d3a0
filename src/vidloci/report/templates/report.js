// It follows parts.js in one script, and uses its functions.

const videos = JSON.parse(document.getElementById("videos").textContent);
const dialog = document.getElementById("player");
const player = dialog.querySelector("video");
const instead = document.getElementById("instead");

function nearest(stills, time) {
  const away = (place) => Math.abs(stills[place][0] - time);
  return stills.reduce((best, _, place) => (away(place) < away(best) ? place : best), 0);
}

function readable(url) {
  const { pathname } = new URL(url, location.href);
  try {
    return decodeURIComponent(pathname);
  } catch {
    return pathname; // a name that is not UTF-8
  }
}

function showStills(video, time) {
  const place = nearest(video.stills, time);
  const stills = [place, place - 1, place + 1].map((each) => video.stills[each]).filter(Boolean);
  const figure = ([shown, src]) =>
    make("span.still.whole", make("img", { src, alt: "" }), make("span.badge", clock(shown, 1)));
  const places = [...new Set(video.urls.map(readable))].map((each, number) => [
    number > 0 && " and ",
    make("code", each),
  ]);
  const advice =
    ". If it has moved, put it beside this page. If it is there, the browser lacks its codec. These are the nearest stills.";
  fill(
    instead,
    make("p.notice.warning", `This browser cannot play ${video.name}. It looked for `, places, advice),
    make("div.cards", stills.map(figure)),
  );
  player.pause();
  player.hidden = true;
  instead.hidden = false;
}

function play(video, time, [url, ...others] = video.urls) {
  document.getElementById("playing").textContent = `${video.name} at ${clock(time, 1)}`;
  player.hidden = false;
  instead.hidden = true;
  player.onerror = () => (others.length ? play(video, time, others) : showStills(video, time));
  player.onloadedmetadata = () => {
    // With a sound track, a browser plays a file whose picture it cannot decode, and reports no error.
    if (!player.videoWidth) return showStills(video, time);
    player.currentTime = (player.seekable.length ? player.seekable.start(0) : 0) + time + 0.001;
    player.play().catch(() => {}); // where autoplay is barred, it waits on the right frame
  };
  player.src = url;
  dialog.showModal();
}

for (const image of document.querySelectorAll("[data-time] img")) {
  const { video, time } = image.closest("[data-time]").dataset;
  const { stills } = videos[video];
  const [shown, src] = stills[nearest(stills, Number(time))] ?? [];
  // A page with very many times holds only some of their frames, and another frame would mislead.
  if (Math.abs(shown - time) < 1) image.src = src;
}

document.addEventListener("click", (event) => {
  if (event.target === dialog) return dialog.close();
  const target = event.target.closest("[data-video]");
  if (!target) return;
  const { video, time, end = time } = target.dataset;
  const share = event.detail ? shareAlong(target, event) : 0; // a key has no place
  play(videos[video], Number(time) + share * (end - time));
});
dialog.addEventListener("close", () => {
  player.onloadedmetadata = player.onerror = null;
  player.pause();
});
