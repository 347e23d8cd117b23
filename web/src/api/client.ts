import { signal } from "@preact/signals";
import createClient from "openapi-fetch";
import { deviceKey } from "./device-key";
import { idempotency } from "./idempotency";
import type { paths } from "./schema";

export const api = createClient<paths>();

api.use(idempotency, {
  onRequest({ request }) {
    const key = deviceKey();
    if (key) request.headers.set("Shepherd-Device-Key", key);
  },
});

export const signedOut = signal(false);

export class ApiError extends Error {
  constructor(
    message: string,
    readonly status: number,
  ) {
    super(message);
  }
}

interface Outcome<T> {
  data?: T;
  error?: { error?: string; detail?: string | null };
  response: Response;
}

/** Return the response's body, or throw an ApiError with the cause and the remedy. */
export async function call<T>(pending: Promise<Outcome<T>>): Promise<T> {
  const { data, error, response } = await pending.catch(() => {
    throw new ApiError("The server did not answer. Check that it runs, then try again.", 0);
  });
  if (response.ok) return data as T;
  if (response.status === 401) signedOut.value = true;
  const reason = [error?.error, error?.detail].filter(Boolean).join(": ");
  const fallback = `The server answered ${response.status}. Look at its log, then try again.`;
  throw new ApiError(reason || fallback, response.status);
}

/** The options of a call to a route whose path holds an id. */
export const withId = (id: string) => ({ params: { path: { id } } });

/** Browsers cannot set headers on a WebSocket, so the device key is sent as a subprotocol. */
export function openSocket(path: string) {
  const key = deviceKey();
  const protocols = key ? ["shepherd", `shepherd.key.${key}`] : [];
  return new WebSocket(location.origin.replace(/^http/, "ws") + path, protocols);
}

export const messageOf = (error: unknown) =>
  error instanceof Error ? error.message : String(error);
