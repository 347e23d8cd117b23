import { signal } from "@preact/signals";
import { api, call, messageOf } from "../api/client";
import { connect } from "./stream";

export const signInProblem = signal<string | undefined>(undefined);

/** Sign in with a one-time link or its code, then connect. */
export async function signIn(linkOrCode: string) {
  const code = linkOrCode.trim().replace(/^.*#code=/, "");
  signInProblem.value = undefined;
  try {
    await call(api.POST("/api/sign-in", { body: { code } }));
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
