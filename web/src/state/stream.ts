// The connection to the server. It loads all state once, then follows the event stream, and replays
// missed frames after a reconnection.
import { batch, effect, signal } from "@preact/signals";
import { api, call, openSocket, signedOut } from "../api/client";
import { keepDeviceKey, onNewDeviceKey } from "../api/device-key";
import type { Frames } from "../api/types";
import { setClockBy } from "./clock";
import { isVisible } from "./device";

const PING_EVERY_MS = 20_000;
const RESPONSE_TIMEOUT_MS = 8_000;
const MAX_RETRY_MS = 3_000;

export const link = signal<"connecting" | "online" | "offline">("connecting");
export const loaded = signal(false);
/** Counts connections, so that a view can fetch its own data again after a gap. */
export const connections = signal(0);
/** The agent that the user is viewing, for which the server sends no notifications. */
export const viewing = signal<string | null>(null);

interface Frame {
  seq: number;
  event: string;
  data: never;
}

const loaders: (() => Promise<() => void>)[] = [];
const listeners = new Map<string, Set<(data: never) => void>>();
let socket: WebSocket | undefined;
let seq: number | undefined;
let waiting: Frame[] = [];
let attempt = 0;
let failures = 0;
let retryTimer: number | undefined;
let silenceTimer: number | undefined;

/** Register what to fetch at the start and on a resync. All results are applied together. */
export function onLoad<T>(fetch: () => Promise<T>, apply: (data: T) => void) {
  loaders.push(() => fetch().then((data) => () => apply(data)));
}

/** Listen for a frame, and return an unsubscribe function. A replay may repeat loaded data. */
export function onFrame<K extends keyof Frames>(name: K, listener: (data: Frames[K]) => void) {
  const named = listeners.get(name) ?? new Set();
  listeners.set(name, named.add(listener));
  return () => void named.delete(listener);
}

export async function connect() {
  const mine = hangUp();
  try {
    await bindDevice();
    const asked = api.GET("/api/stream", { signal: AbortSignal.timeout(RESPONSE_TIMEOUT_MS) });
    const position = (await call(asked)).seq;
    setClockBy((await asked).response);
    const needsFullLoad = seq === undefined || position < seq;
    const results = needsFullLoad ? await Promise.all(loaders.map((load) => load())) : [];
    if (mine !== attempt) return;
    if (needsFullLoad) seq = position;
    batch(() => {
      for (const apply of results) apply();
      loaded.value = true;
      signedOut.value = false;
    });
    listen();
  } catch {
    if (mine === attempt) retry();
  }
}

/** Fetch a device key if this browser signed in without one. It keeps a key that it has. */
async function bindDevice() {
  const asked = api.POST("/api/sign-in/bind", { signal: AbortSignal.timeout(RESPONSE_TIMEOUT_MS) });
  // Between an upgrade and its restart, this page is served by a server that has no such route.
  if ((await asked).response.status === 404) return;
  const { deviceKey } = await call(asked);
  if (deviceKey) keepDeviceKey(deviceKey);
}

function listen() {
  socket = openSocket(`/events?after=${seq}`);
  startResponseTimeout();
  socket.onopen = () => {
    failures = 0;
    link.value = "online";
    connections.value += 1;
    ping();
  };
  socket.onclose = retry;
  socket.onmessage = ({ data }) => {
    clearTimeout(silenceTimer);
    silenceTimer = undefined;
    receive(JSON.parse(data));
  };
}

function receive(frame: Frame) {
  if (frame.event === "resync") {
    seq = undefined;
    void connect();
  } else if (frame.event !== "pong") {
    seq = frame.seq;
    waiting.push(frame);
    // Batch frames into one render. A new request is shown without waiting for that. A hidden tab
    // gets no animation frames, but its title must still update.
    if (document.hidden) applyWaiting();
    else if (frame.event === "request:new") setTimeout(applyWaiting);
    else if (waiting.length === 1) requestAnimationFrame(applyWaiting);
  }
}

function applyWaiting() {
  const frames = waiting;
  waiting = [];
  batch(() => {
    for (const { event, data } of frames) {
      for (const listener of listeners.get(event) ?? []) listener(data);
    }
  });
}

function hangUp() {
  clearTimeout(retryTimer);
  clearTimeout(silenceTimer);
  silenceTimer = undefined;
  if (socket) {
    socket.onopen = socket.onclose = socket.onmessage = null;
    socket.close();
  }
  applyWaiting();
  return ++attempt;
}

function retry() {
  hangUp();
  link.value = "offline";
  if (signedOut.peek()) seq = undefined;
  else retryTimer = setTimeout(connect, Math.min(250 * 2 ** failures++, MAX_RETRY_MS));
}

/** A connection that died during sleep still looks open, so only a timeout detects it. */
function startResponseTimeout() {
  silenceTimer ??= setTimeout(retry, RESPONSE_TIMEOUT_MS);
}

function ping() {
  if (socket?.readyState !== WebSocket.OPEN) return;
  socket.send(JSON.stringify({ viewing: viewing.peek() }));
  startResponseTimeout();
}

function wake() {
  if (link.peek() === "offline") void connect();
  else ping();
}

setInterval(ping, PING_EVERY_MS);
viewing.subscribe(ping);
onNewDeviceKey(connect);
addEventListener("online", wake);
addEventListener("offline", ping);
effect(() => {
  if (isVisible.value) queueMicrotask(wake);
});
