// The annotation tool's page.

import { clock, fill, make } from "/shared/parts.js";
import { get } from "../api.js";
import { button, failure, notice, still } from "../ui.js";
import { Draft } from "./draft.js";
import { Viewer, roundedUp } from "./viewer.js";

const GLANCE_MS = 600; // a question cannot have been read in less, so an earlier Accept was meant for the last one

const LABELS = {
  question: "question",
  answer: "options and answer",
  unanswerable: "reason for no answer",
  keyframes: "keyframes",
};

const $ = (id) => document.getElementById(id);
const overview = await get("questions");
const { questions } = overview;
// The questions of one video are taken together, however the file orders them.
const order = [...questions.keys()].sort((a, b) => questions[a].video - questions[b].video);
const viewer = new Viewer(showTime);
const shown = {}; // what each part of the page was drawn from, so that it is only drawn again when that changes
let number = order[0];
let item = null;
let draft = null;
let openedAt = 0;
let isMoving = false;

// Showing

function showTime() {
  $("time").value = viewer.time;
  $("clock").value = clock(viewer.time, 2);
  $("play").textContent = viewer.isPlaying ? "Pause" : "Play";
}

function showPlace() {
  const { video, id, reviewed } = questions[number];
  const siblings = order.filter((each) => questions[each].video === video);
  const label = (each, place) =>
    `Question ${place + 1} of ${siblings.length}${questions[each].reviewed ? " ✓" : ""}`;
  fill(
    $("questions"),
    siblings.map((each, place) => new Option(label(each, place), each)),
  );
  $("videos").value = video;
  $("questions").value = number;
  $("previous").disabled = number === order[0];
  $("next").disabled = number === order.at(-1);
  $("progress").textContent =
    `${questions.filter((each) => each.reviewed).length} of ${order.length} accepted`;
  const unaccepted =
    item?.labels === "model-labelled" ? "model-labelled, not yet accepted" : "not yet accepted";
  $("labels").textContent = `${id} · ${reviewed ? "accepted" : unaccepted}`;
  $("reopen").hidden = !reviewed;
}

function showDraft() {
  const { error, conflicts, isSaved, fields, saved } = draft;
  questions[number].reviewed = saved.reviewed;
  const failed = error && (error.status ? error.message : "the server does not answer");
  const why = failed || (conflicts.length && changedElsewhere(conflicts));
  $("status").textContent = why ? `Not saved: ${why}` : isSaved ? `Saved to ${overview.out}` : "Saving…";
  $("status").classList.toggle("bad", Boolean(why));
  showTrouble();
  showFields(fields);
  showPlace();
}

const changedElsewhere = (names) => `another tab changed its ${names.map((name) => LABELS[name]).join(", ")}`;

function showTrouble() {
  const { error, conflicts, unseen, fields, saved } = draft;
  const isAway = error && [0, 410].includes(error.status ?? 0);
  const versions = conflicts.map((name) => [name, inWords(name, fields), inWords(name, saved)]);
  if (!isNew("trouble", [isAway, versions, unseen])) return; // a button must stay while it is pressed
  const again = [
    "Your edit is not saved yet. Keep this tab open and run the same ",
    make("code", "vidloci annotate"),
    " again, and it will be.",
  ];
  fill(
    $("trouble"),
    isAway && notice("failure", again),
    unseen.length > 0 && notice("warning", `Not accepted: ${changedElsewhere(unseen)}. Check it again.`),
    versions.map(conflict),
  );
}

function conflict([name, mine, theirs]) {
  const side = (title, value, label, keepsOwn) => {
    // The second click of a double one would land on the next conflict.
    const onclick = ({ detail }) => detail > 1 || draft.settle(name, keepsOwn);
    return make("div.stack", make("b", title), make("p", value), make("button.button", { onclick }, label));
  };
  const sides = [side("Mine", mine, "Keep mine", true), side("Theirs", theirs, "Take theirs", false)];
  return notice("failure", [`Another tab also changed the ${LABELS[name]}.`, make("div.sides", sides)]);
}

function inWords(name, { question, options, answer, unanswerable, keyframes_s }) {
  const listed = options.map((text, place) => (place === answer ? `${text} (right)` : text));
  const values = {
    question,
    answer: options.length ? listed.join("\n") : answer,
    unanswerable,
    keyframes: keyframes_s.map((seconds) => clock(seconds, 2)).join(", "),
  };
  return values[name] || "(none)";
}

function isNew(name, value) {
  const was = shown[name];
  shown[name] = JSON.stringify(value);
  return was !== shown[name];
}

function showFields({ question, options, answer, unanswerable, keyframes_s }) {
  // What is being typed stays as it is, though the file holds it without its outer spaces.
  const write = (control, text) => control.value.trim() === text.trim() || (control.value = text);
  write($("question"), question);
  write($("unanswerable"), unanswerable ?? "");
  if (!options.length) write($("answer"), answer ?? "");
  $("choices").hidden = !options.length;
  $("open").hidden = options.length > 0;
  if (isNew("options", options.length))
    fill(
      $("options"),
      options.map((_, place) => optionRow(place)),
    );
  options.forEach((text, place) => {
    const [radio, words] = $("options").children[place].children;
    radio.checked = answer === place;
    write(words, text);
  });
  if (isNew("keyframes", [number, keyframes_s])) fill($("keyframes"), keyframes_s.map(keyframe));
}

function optionRow(place) {
  const choose = () => draft.edit({ answer: place });
  const type = ({ target }) => draft.edit({ options: draft.fields.options.with(place, target.value.trim()) });
  return make(
    "div.row",
    make("input", { type: "radio", name: "right", ariaLabel: `Option ${place + 1} is right`, oninput: choose }),
    make("input.grow", { type: "text", ariaLabel: `Option ${place + 1}`, oninput: type }),
    button(".quiet.square", `Remove option ${place + 1}`, () => removeOption(place), "close"),
  );
}

function keyframe(seconds) {
  const remove = () => setKeyframes(draft.fields.keyframes_s.filter((each) => each !== seconds));
  const picture = make(
    "button.card",
    { ariaLabel: `Go to ${clock(seconds, 2)}`, onclick: () => viewer.seek(seconds) },
    still(viewer.name, roundedUp(seconds)),
  );
  return make(
    "div.stack",
    { "--gap": 0 },
    picture,
    make("div.row", make("span.time", clock(seconds, 2)), button(".quiet", "Remove", remove)),
  );
}

function showSuggestions() {
  const { suggested } = item;
  const jump = ([start, end]) =>
    button("", `${clock(start, 2)} to ${clock(end, 2)}`, () => viewer.seek(start));
  const bar = ([start, end]) =>
    make("i.bar", { "--from": start / viewer.duration_s, "--to": end / viewer.duration_s, "--hue": 150 });
  fill($("suggested"), suggested.length ? "Suggested:" : "No interval is suggested.", suggested.map(jump));
  fill($("spans"), suggested.map(bar));
  $("time").max = viewer.duration_s;
}

// Editing

/** An open question's answer becomes its first option. */
function addOption() {
  const { options, answer } = draft.fields;
  draft.edit(
    options.length
      ? { options: [...options, ""] }
      : { options: [answer ?? "", ""], answer: answer === null ? null : 0 },
  );
  [...$("options").querySelectorAll("[type=text]")].find((each) => !each.value).focus();
}

/** Without its last option the question becomes an open one, which keeps that option if it was right. */
function removeOption(place) {
  const { options, answer } = draft.fields;
  const left = options.toSpliced(place, 1);
  const right = answer === null || answer === place ? null : answer - (answer > place);
  draft.edit({ options: left, answer: left.length ? right : options[answer] || null });
  $("add").focus();
}

function setKeyframes(times) {
  draft.edit({ keyframes_s: [...new Set(times)].sort((a, b) => a - b) });
}

const mark = () => setKeyframes([...draft.fields.keyframes_s, roundedUp(viewer.time)]);

async function accept(event) {
  if (isMoving || event.detail > 1 || performance.now() - openedAt < GLANCE_MS) return;
  await open(order[order.indexOf(number) + 1], { reviewed: true });
}

/** A question is left only once it is saved. */
async function open(wanted, lastEdit) {
  if (isMoving) return;
  const focused = document.activeElement;
  isMoving = $("work").inert = true; // nothing typed meanwhile can land on the wrong question
  await draft?.edit(lastEdit);
  const mayLeave = !draft || (draft.isSaved && !draft.error && !draft.unseen.length);
  if (mayLeave && wanted !== undefined) await load(wanted);
  isMoving = $("work").inert = false;
  showPlace();
  focused.focus();
}

async function load(wanted) {
  number = wanted;
  const path = `questions/${overview.file}/${number}`;
  try {
    item = await get(path);
    await viewer.open(`${overview.file}-${questions[number].video}`);
  } catch (error) {
    item = draft = null;
    delete shown.trouble;
    fill(
      $("trouble"),
      failure(error, () => open(wanted)),
    );
  }
  $("work").hidden = !item;
  if (!item) return;
  draft = new Draft(path, item.fields, showDraft);
  showSuggestions();
  showDraft();
  viewer.seek(item.fields.keyframes_s[0] ?? item.suggested[0]?.[0] ?? 0);
  openedAt = performance.now();
}

const step = (by) => open(order[order.indexOf(number) + by]);

fill($("viewer"), viewer.element);
fill(
  $("videos"),
  overview.videos.map(
    (name, place) => new Option(`Video ${place + 1} of ${overview.videos.length}: ${name}`, place),
  ),
);
$("videos").onchange = () => open(order.find((each) => questions[each].video === Number($("videos").value)));
$("questions").onchange = () => open(Number($("questions").value));
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
$("play").onclick = () => viewer.toggle();
$("mark").onclick = mark;
$("add").onclick = addOption;
$("accept").onclick = accept;
$("accept").onkeydown = (event) => (event.repeat ? event.preventDefault() : undefined);
$("reopen").onclick = () => draft.edit({ reviewed: false });
$("time").oninput = () => viewer.seek(Number($("time").value));
$("question").oninput = ({ target }) => draft.edit({ question: target.value.trim() });
$("answer").oninput = ({ target }) => draft.edit({ answer: target.value.trim() || null });
$("unanswerable").oninput = ({ target }) => draft.edit({ unanswerable: target.value.trim() || null });
$("form").onsubmit = (event) => event.preventDefault();
for (const each of document.querySelectorAll("[data-frames]"))
  each.onclick = () => viewer.step(Number(each.dataset.frames));
for (const each of document.querySelectorAll("[data-seconds]"))
  each.onclick = () => viewer.skip(Number(each.dataset.seconds));
document.addEventListener("keydown", ({ key, target, ctrlKey, metaKey }) => {
  if (!draft || isMoving || ctrlKey || metaKey || target.closest("textarea, select, #form input")) return;
  ({ k: mark, ",": () => viewer.step(-1), ".": () => viewer.step(1) })[key.toLowerCase()]?.();
});
window.addEventListener("beforeunload", (event) => {
  if (draft && !draft.isSaved) event.preventDefault();
});
await open(order.find((each) => !questions[each].reviewed) ?? order[0]);
