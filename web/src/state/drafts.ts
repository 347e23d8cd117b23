// What the user has typed but not sent. It survives a change of page and a reload, and every tab of
// the browser shows the same text.
import type { Signal } from "@preact/signals";
import { forgetStored, stored } from "./stored";

const drafts = new Map<string, Signal<unknown>>();

/** Return the draft with this name. Setting it to `empty` removes it from the browser's storage. */
export function draftOf<T>(name: string, empty: T): Signal<T> {
  const draft = drafts.get(name) ?? stored(name, empty, { shared: true });
  drafts.set(name, draft);
  return draft as Signal<T>;
}

export const requestDraftOf = <T>(requestId: string, field: string, empty: T) =>
  draftOf(`request:${requestId}:${field}`, empty);

/** Remove what was typed on the cards of requests that have closed. */
export function forgetRequestDrafts(hasClosed: (requestId: string) => boolean) {
  forgetStored((name) => {
    const [kind, requestId = ""] = name.split(":");
    return kind === "request" && hasClosed(requestId);
  });
}
