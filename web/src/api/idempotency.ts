// Gives each request that creates something an Idempotency-Key, and keeps the key until the server
// has confirmed the request. Sending the same thing again, even after a reload, is then harmless.
import { signal } from "@preact/signals";
import type { Middleware } from "openapi-fetch";
import { stored } from "../state/stored";
import type { paths } from "./schema";

type KeyedPath = {
  [Path in keyof paths]: paths[Path] extends { post: { parameters: { header?: infer Header } } }
    ? "Idempotency-Key" extends keyof NonNullable<Header>
      ? [NonNullable<Header>] extends [never]
        ? never
        : Path
      : never
    : never;
}[keyof paths];

/** The type checker keeps this the same as the server's list. */
const KEYED_PATHS: Record<KeyedPath, true> = {
  "/api/sessions": true,
  "/api/sessions/{id}/fork": true,
  "/api/backlog": true,
  "/api/backlog/checklist": true,
  "/api/schedules": true,
  "/api/schedules/{id}/run": true,
  "/api/broadcast": true,
  "/api/sessions/{id}/reply": true,
  "/api/sessions/{id}/comments": true,
  "/api/sessions/{id}/collisions/tell": true,
  "/api/sessions/{id}/review/send": true,
  "/api/sessions/{id}/pr/send": true,
  "/api/sessions/{id}/verify/send": true,
  "/api/attempts": true,
};
const HEADER = "Idempotency-Key";
const KEY_TTL_MS = 24 * 3_600_000; // This matches the server's limit.

interface Sent {
  url: string;
  body: string;
  key: string;
  at: number;
}

/** The last request to each URL, until it is known to have succeeded. */
const unconfirmed = stored<Sent[]>("unconfirmed", [], { shared: true });

/** Counts the requests that the server had already executed, and only replayed. */
export const repeats = signal(0);

/** `crypto.randomUUID` is missing on pages that come over plain HTTP. */
const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const idempotency: Middleware = {
  async onRequest({ request, schemaPath }) {
    if (request.method !== "POST" || !(schemaPath in KEYED_PATHS)) return;
    const [url, body, at] = [request.url, await request.clone().text(), Date.now()];
    const recent = unconfirmed.peek().filter((sent) => sent.at > at - KEY_TTL_MS);
    const earlier = recent.find((sent) => sent.url === url && sent.body === body);
    const sent = earlier ?? { url, body, key: newKey(), at };
    unconfirmed.value = [...recent.filter((other) => other.url !== url), sent];
    request.headers.set(HEADER, sent.key);
  },

  async onResponse({ request, response }) {
    const key = request.headers.get(HEADER);
    if (!key || !response.ok) return;
    await response.clone().text(); // The connection can still break before the body is whole.
    unconfirmed.value = unconfirmed.peek().filter((sent) => sent.key !== key);
    if (response.headers.has("Idempotent-Replayed")) repeats.value += 1;
  },
};
