// Connects OpenCode's terminal UI to its sidecar: events go out, and calls come in.
//
// It is a plugin of the UI because OpenCode loads the other kind only after an `npm install`, and
// because only the UI knows which conversation, agent and model the user has chosen.

import { createEffect, createRoot, getOwner } from "solid-js";
import { add, adopt, exported, record } from "./journal.js";

// The UI passes events on in batches, every 16 ms. An error must not overtake those before it.
const ERROR_DELAY_MS = 50;

// The plugin API offers neither all events nor the UI's choices, so they come from its contexts.
function contextWith(...keys) {
  const { context } = getOwner();
  const values = Object.getOwnPropertySymbols(context).map((id) => context[id]);
  const found = values.find((value) => keys.every((key) => value?.[key]));
  if (!found) throw new Error(`its UI has nothing with ${keys.join(" and ")}`);
  return found;
}

function follow(api, socket, send) {
  const { event: events } = contextWith("client", "event");
  const chosen = contextWith("agent", "model", "permission");
  const shown = () => api.route.current.params?.sessionID ?? null;
  const ui = {
    add,
    adopt,
    exported,
    show: ({ sessionID }) => api.route.navigate("session", { sessionID }),
    choices: () => ({
      isHome: api.route.current.name === "home",
      agent: chosen.agent.current()?.name,
      model: chosen.model.current(),
      variant: chosen.model.variant.current(),
    }),
  };

  async function call(method, params) {
    const [group, name] = method.split(".");
    if (group === "ui") return ui[name](params);
    return (await api.client[group][name](params, { throwOnError: true })).data;
  }

  socket.onmessage = async ({ data }) => {
    const { id, method, params } = JSON.parse(data);
    try {
      send({ id, result: await call(method, params) });
    } catch (error) {
      const why = String(error?.data?.message ?? error?.message ?? JSON.stringify(error));
      setTimeout(() => send({ id, error: why }), ERROR_DELAY_MS);
    }
  };

  events.on("event", ({ payload: { type, properties } }) => {
    if (type === "sync" || type.endsWith(".delta")) return;
    if (type === "permission.asked" && chosen.permission.mode === "auto") return; // The UI says yes.
    record(type, properties);
    const { providerID, modelID } = properties?.info ?? {};
    const model = api.state.provider.find(({ id }) => id === providerID)?.models[modelID];
    send({ type, properties, contextSize: model?.limit?.context });
  });

  createRoot(() => {
    createEffect(() => send({ type: "ui.shown", properties: { sessionID: shown() } }));
    createEffect(() => {
      if (chosen.agent.current() && chosen.model.ready) send({ type: "ui.ready" });
    });
  });
}

async function tui(api) {
  const { SHEPHERD_CONTROL_URL: url, SHEPHERD_CONTROL_TOKEN: token } = process.env;
  const socket = new WebSocket(url, { headers: { Authorization: `Bearer ${token}` } });
  await new Promise((resolve, reject) => {
    socket.onopen = resolve;
    socket.onerror = reject; // So it is for an OpenCode that the agent runs: the token is spent.
  });
  const send = (message) => socket.send(JSON.stringify(message));

  // On this signal OpenCode would load plugins and permissions that the agent has just written.
  process.removeAllListeners("SIGUSR2");
  process.on("SIGUSR2", () => {});

  let isFollowing = false;
  function app() {
    try {
      if (!isFollowing) follow(api, socket, send);
    } catch (error) {
      send({ type: "ui.failed", properties: { message: String(error) } });
    }
    isFollowing = true;
    return null;
  }
  api.slots.register({ slots: { app } });
}

export default { id: "shepherd", tui };
