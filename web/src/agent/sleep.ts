import { signal } from "@preact/signals";
import { ApiError, api, call, withId } from "../api/client";
import type { Session } from "../api/types";
import { sessions } from "../state/sessions";

const TRIES = 4;
const RETRY_MS = 300;
const FRAME_TIMEOUT_MS = 5_000;

/** The agent whose terminal this page has closed, because an open one would keep it awake. */
export const fallingAsleep = signal<string | undefined>(undefined);

export const wake = ({ id }: Session) => call(api.POST("/api/sessions/{id}/wake", withId(id)));

export async function putToSleep({ id }: Session) {
  fallingAsleep.value = id;
  try {
    await askToSleep(id);
    await shownAsleep(id); // Until then, the terminal would connect again and wake it.
  } finally {
    if (fallingAsleep.value === id) fallingAsleep.value = undefined;
  }
}

/** The server takes a moment to notice that the terminal has closed, and refuses until it has. */
async function askToSleep(id: string, tries = TRIES): Promise<unknown> {
  try {
    return await call(api.POST("/api/sessions/{id}/sleep", withId(id)));
  } catch (error) {
    if (tries === 1 || !(error instanceof ApiError && error.status === 409)) throw error;
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    return askToSleep(id, tries - 1);
  }
}

function shownAsleep(id: string) {
  let stop = () => {};
  return new Promise<void>((resolve) => {
    setTimeout(resolve, FRAME_TIMEOUT_MS);
    stop = sessions.subscribe((all) => all.get(id)?.asleep && resolve());
  }).finally(() => stop());
}
