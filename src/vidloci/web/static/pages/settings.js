// Choose the reader, and test it. A key stays in the server's environment, and this page only learns if it is set.

import { fill, make } from "/shared/parts.js";
import { get, route, send } from "../api.js";
import { button, failure, field, notice, waiting } from "../ui.js";
import { sentence } from "../words.js";

const READERS = {
  small: ["Small, on this computer", "Needs nothing else. It is fair on colours and large things."],
  ollama: ["Ollama", "A larger model that Ollama runs for you."],
  lmstudio: ["LM Studio", "A larger model that LM Studio's server runs."],
  gpu: ["Large, on this computer", "A model from Hugging Face. It needs a GPU."],
  openai: ["OpenAI", "Frames and questions leave this computer."],
  server: ["Another server", "Any that speaks OpenAI's protocol, such as vLLM."],
};

export default function settings(values, signal) {
  const body = make("div", waiting("Loading the settings"));
  const load = () =>
    get("reader", {}, signal).then(
      (known) => fill(body, readerForm(known, signal)),
      (error) => fill(body, failure(error, load)),
    );
  load();
  const about =
    "The reader looks at the frames that a search finds, and puts the answer in words. A larger one is right far more often. Searching does not use it.";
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

  const choice = () => ({
    preset: chosen.preset,
    model: model.value.trim(),
    base_url: urlField.hidden ? null : url.value.trim(),
  });

  function choose(preset) {
    chosen = preset.preset === current.preset ? current : preset;
    model.value = chosen.model;
    url.value = chosen.base_url ?? "";
    url.required = chosen.has_address;
    urlField.hidden = !chosen.has_address;
    showPrivacy();
  }

  function showPrivacy() {
    const host = chosen.has_address
      ? URL.parse(url.value)?.hostname
      : chosen.backend === "openai"
        ? "OpenAI"
        : "localhost";
    const isHere = ["localhost", "127.0.0.1", "[::1]"].includes(host);
    const { key_variable, has_key } =
      chosen.has_address && url.value !== chosen.base_url ? presets.at(-1) : chosen;
    const setIt = chosen.has_address ? " if the server needs a key" : "";
    fill(outcome);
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
    if (!form.reportValidity()) return;
    fill(outcome, waiting(words));
    fill(outcome, await act().catch((error) => notice("failure", sentence(error.message))));
  }

  async function test() {
    const { reply, is_right, seconds, colour } = await send("POST", route("reader/test"), choice(), signal);
    if (is_right)
      return notice(
        "success",
        `It works. Shown a ${colour} square, it said “${reply}” in ${seconds.toFixed(1)} s.`,
      );
    return notice(
      "warning",
      `It answered, but may not see pictures. Shown a ${colour} square, it said “${reply}”. Choose a vision model.`,
    );
  }

  async function save() {
    ({ current, notes } = await send("PUT", route("reader"), choice(), signal));
    chosen = current;
    showRoles();
    for (const [preset, badge] of badges) badge.hidden = preset !== current.preset;
    return notice("success", [
      "Saved. Questions now go to this reader, here and in ",
      make("code", "vidloci ask"),
      notes.length ? ", except for the roles named below." : ".",
    ]);
  }

  const option = (preset) => {
    const [name, about] = READERS[preset.preset];
    const radio = make("input", {
      type: "radio",
      name: "reader",
      checked: preset.preset === current.preset,
      onchange: () => choose(preset),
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
    report("Saving", save);
  };
  const testing = "Showing it one test picture. A model that is new here is downloaded first";
  const form = make(
    "form.stack",
    { "--gap": "16px", onsubmit, oninput: ({ target }) => target.type === "radio" || showPrivacy() },
    make("fieldset.choices", make("legend.unseen", "Reader"), presets.map(option)),
    make(
      "div.panel.stack",
      field("Model", model),
      urlField,
      privacy,
      make(
        "div.row",
        make("button.button.primary", "Use this reader"),
        button("", "Test it", () => report(testing, test)),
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
