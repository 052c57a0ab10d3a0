// Choose the reader, and test it. A key stays in the server's environment, and this page only learns if it is set.

import { fill, make } from "/shared/parts.js";
import { get, route, send } from "../api.js";
import { button, failure, field, notice, waiting } from "../ui.js";
import { sentence } from "../words.js";

const READERS = {
  small: ["Small, on this computer", "Needs nothing else. It answers only plain questions about one frame."],
  ollama: ["Ollama", "A larger model that Ollama runs for you."],
  lmstudio: ["LM Studio", "A larger model that LM Studio's server runs."],
  local: ["Capable, on this computer", "A model from Hugging Face, for a GPU, Apple silicon or a large processor."],
  gpu: ["Larger, on this computer", "A model from Hugging Face. It needs a GPU with about 24 GB."],
  openai: ["OpenAI", "Frames and questions leave this computer."],
  server: ["Another server", "Any that speaks OpenAI's protocol, such as vLLM."],
};

// Choosing one of these shows its models or its needs. A server on another computer waits for a press.
const ASKED_AT_ONCE = ["ollama", "lmstudio", "local", "gpu"];
const MOST_OFFERED = 30;

export default function settings(values, signal) {
  const body = make("div", waiting("Loading the settings"));
  const load = () =>
    get("reader", {}, signal).then(
      (known) => fill(body, readerForm(known, signal)),
      (error) => fill(body, failure(error, load)),
    );
  load();
  const about =
    "vidloci finds the moments, and the reader answers questions about them. One that can call tools searches and looks for itself, and is right far more often.";
  const heading = make(
    "header.stack",
    { "--gap": "6px" },
    make("h1", "Choose the reader"),
    make("p.muted", about),
  );
  return { title: "Settings", content: make("div.stack.narrow", { "--gap": "22px" }, heading, body) };
}

function readerForm({ current, presets, notes, file }, signal) {
  const model = make("input", { required: true, spellcheck: false, autocapitalize: "off" });
  const offered = make("div.row", { role: "group", ariaLabel: "The server's models" });
  const url = make("input", { type: "url", spellcheck: false, placeholder: "http://127.0.0.1:8000/v1" });
  const urlField = field("The server's address", url);
  const privacy = make("div.stack", { "--gap": "4px" });
  const outcome = make("div", { role: "status" });
  const roles = make("div.stack", { "--gap": "8px", role: "status" });
  const showRoles = () =>
    fill(
      roles,
      notes.map((note) => notice("warning", note)),
    );
  const badges = new Map(
    presets.map(({ preset }) => [
      preset,
      make("span.chip.picture", { hidden: preset !== current.preset }, "In use"),
    ]),
  );
  let chosen = current;
  let asking = new AbortController();

  const choice = () => ({
    preset: chosen.preset,
    model: model.value.trim() || null,
    base_url: urlField.hidden ? null : url.value.trim(),
  });

  function choose(preset) {
    chosen = preset.preset === current.preset ? current : preset;
    model.value = chosen.model;
    url.value = chosen.base_url ?? "";
    url.required = chosen.has_address;
    urlField.hidden = !chosen.has_address;
    finder.hidden = chosen.preset === "small";
    finder.textContent = chosen.backend === "local" ? "Say what it needs" : "Find its models";
    fill(offered);
    showPrivacy();
  }

  /** A reply about a choice that has since been changed must not be shown. */
  function stopAsking() {
    asking.abort();
    asking = new AbortController();
    fill(outcome);
  }

  function showPrivacy() {
    const host = chosen.has_address
      ? URL.parse(url.value)?.hostname
      : chosen.backend === "openai"
        ? "OpenAI"
        : "localhost";
    const isHere = ["localhost", "127.0.0.1", "[::1]"].includes(host);
    const unused = presets.find(({ preset }) => preset === chosen.preset);
    const { key_variable, has_key } = chosen.has_address && url.value !== chosen.base_url ? unused : chosen;
    const setIt = chosen.has_address ? " if the server needs a key" : "";
    stopAsking();
    fill(
      privacy,
      host &&
        make(
          "p",
          isHere
            ? "Frames and questions stay on the computer that runs vidloci."
            : `Frames and questions will be sent to ${host}.`,
        ),
      key_variable &&
        make(
          "p.muted",
          has_key
            ? ["The key is read from ", make("code", key_variable), ", which is set."]
            : [
                "Set ",
                make("code", key_variable),
                ` before you start vidloci${setIt}. A key is never typed or shown here.`,
              ],
        ),
    );
  }

  async function report(words, act) {
    stopAsking();
    const own = AbortSignal.any([signal, asking.signal]);
    fill(outcome, make("div.row", waiting(words), button("", "Cancel", stopAsking)));
    const result = await act(own).catch((error) => notice("failure", sentence(error.message)));
    if (!own.aborted) fill(outcome, result);
  }

  async function findModels(own) {
    const { models, needs } = await send("POST", route("reader/models"), choice(), own);
    const offer = ({ name, calls_tools }) =>
      button("", calls_tools === false ? `${name} (no tools)` : name, () => {
        model.value = name;
        stopAsking();
      });
    fill(offered, models.slice(0, MOST_OFFERED).map(offer));
    model.value ||= models[0].name;
    return needs && notice("info", needs);
  }

  async function test(own) {
    const { tools, abilities } = await send("POST", route("reader/test"), choice(), own);
    return notice(tools ? "success" : "info", `It works. ${abilities}`);
  }

  async function save(own) {
    ({ current, notes } = await send("PUT", route("reader"), choice(), own));
    chosen = current;
    showRoles();
    for (const [preset, badge] of badges) badge.hidden = preset !== current.preset;
    return notice("success", [
      "Saved. Questions now go to this reader, here and in ",
      make("code", "vidloci ask"),
      notes.length ? ", except for the roles named below. " : ". ",
      current.abilities,
    ]);
  }

  const option = (preset) => {
    const [name, about] = READERS[preset.preset];
    const radio = make("input", {
      type: "radio",
      name: "reader",
      checked: preset.preset === current.preset,
      onchange: () => {
        choose(preset);
        if (ASKED_AT_ONCE.includes(preset.preset)) report("Asking", findModels);
      },
    });
    return make(
      "label.choice",
      radio,
      make(
        "span.grow",
        make("span.row", make("b", name), badges.get(preset.preset)),
        make("span.muted", about),
      ),
    );
  };
  const onsubmit = (event) => {
    event.preventDefault();
    report(testing, save);
  };
  const testing = "Testing it. A model may have to be downloaded or loaded first";
  const finder = button("", "Find its models", () => report("Asking", findModels));
  const form = make(
    "form.stack",
    { "--gap": "16px", onsubmit, oninput: ({ target }) => target.type === "radio" || showPrivacy() },
    make("fieldset.choices", make("legend.unseen", "Reader"), presets.map(option)),
    make(
      "div.panel.stack",
      urlField,
      field("Model", model),
      offered,
      privacy,
      make(
        "div.row",
        make("button.button.primary", "Use this reader"),
        button("", "Test it", () => form.reportValidity() && report(testing, test)),
        finder,
      ),
      outcome,
    ),
    roles,
    make("p.muted", "The choice is kept in ", make("code", file), "."),
  );
  choose(current);
  showRoles();
  return form;
}
