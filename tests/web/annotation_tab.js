// A draft whose every request and reply waits for the test, which so decides the order of events.
async () => {
  const { Draft } = await import("/static/annotate/draft.js");
  const { get, route } = await import("/static/api.js");
  const [realFetch, realTimeout] = [fetch.bind(window), setTimeout.bind(window)];
  const { file } = await get("questions");
  let draft = null;
  let call = null;
  window.setTimeout = () => 0; // the test does the retrying
  window.fetch = (url, { signal, ...options }) =>
    new Promise((resolve, reject) => (call = { url, options, resolve, reject }));

  async function deliver() {
    try {
      const response = await realFetch(call.url, call.options);
      const content = await response.json();
      return { ok: response.ok, status: response.status, json: async () => content };
    } catch {
      return null;
    }
  }

  function end(reply) {
    const { resolve, reject } = call;
    call = null;
    if (reply) resolve(reply);
    else reject(new TypeError("Failed to fetch"));
  }

  const actions = {
    async open(number) {
      const path = `questions/${file}/${number}`;
      const { fields } = await (await realFetch(route(path))).json();
      draft = new Draft(path, fields, () => {});
    },
    edit: (fields) => void draft.edit(fields),
    settle: ([name, keepsOwn]) => void draft.settle(name, keepsOwn),
    lose: () => call && end(null),
    /** The request reaches the server, or else its reply reaches the tab. */
    async advance() {
      if (!call) draft.edit();
      else if ("reply" in call) end(call.reply);
      else call.reply = await deliver();
    },
  };
  window.act = async ([name, argument]) => {
    await actions[name](argument);
    await new Promise((resolve) => realTimeout(resolve));
    const { fields, saved, conflicts, isSaved } = draft;
    return { fields, saved, conflicts, isSaved };
  };
}
