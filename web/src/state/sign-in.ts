import { signal } from "@preact/signals";
import { api, call, messageOf } from "../api/client";
import { keepDeviceKey } from "../api/device-key";
import { connect } from "./stream";

export const signInProblem = signal<string | undefined>(undefined);

/** Without a lock, two tabs could sign in as two devices. Locks need HTTPS or localhost. */
const withLock = (action: () => Promise<void>) =>
  navigator.locks ? navigator.locks.request("sign-in", action) : action();

/** Sign in with a one-time link or its code, then connect. */
export async function signIn(linkOrCode: string) {
  const code = linkOrCode.trim().replace(/^.*#code=/, "");
  signInProblem.value = undefined;
  try {
    await withLock(async () => {
      const { deviceKey } = await call(api.POST("/api/sign-in", { body: { code, bind: true } }));
      if (deviceKey) keepDeviceKey(deviceKey);
    });
  } catch (error) {
    signInProblem.value = messageOf(error);
  }
  await connect(); // A used link does no harm to a browser that is signed in already.
}

/** Use the code in the address, if there is one, and keep it out of the history. */
export function signInFromAddress(): boolean {
  const { hash, pathname, search } = location;
  if (!hash.startsWith("#code=")) return false;
  history.replaceState(null, "", pathname + search);
  void signIn(hash);
  return true;
}
