// The steps that the user is editing. A session's card and its Steps tab share one draft, so
// neither can approve the unedited steps in the meantime. The draft survives when they close.
import { signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { api, call, withId } from "../api/client";
import type { Step } from "../api/types";
import { onFrame } from "../state/stream";
import { useFetched } from "../ui/hooks";

export interface EditedStep {
  key: number;
  id?: string;
  title: string;
  detail: string;
}

export interface Draft {
  /** The steps as the user last saw them. */
  base: Step[];
  steps: EditedStep[];
  saving?: boolean;
}

export const drafts = signal<Record<string, Draft | undefined>>({});

/** The session whose Steps tab is open. The editor is then there, and not on its card. */
export const openStepsTab = signal<string | undefined>(undefined);

export function setDraft(sessionId: string, draft: Draft | undefined) {
  drafts.value = { ...drafts.value, [sessionId]: draft };
}

export function startDraft(sessionId: string, base: Step[]) {
  const steps = base.map(({ id, title, detail }, key) => ({ key, id, title, detail }));
  setDraft(sessionId, { base, steps });
}

/** The part of the steps that an approval covers: their text and order, but not their progress. */
export const wordingOf = (steps: (Step | EditedStep)[]) =>
  steps.map(({ id, title, detail }) => ({ id, title, detail }));

export function useQueue(id: string) {
  const queue = useFetched(id, () => call(api.GET("/api/sessions/{id}/queue", withId(id))));
  useEffect(
    () => onFrame("queue:update", ({ sessionId }) => sessionId === id && queue.reload()),
    [id],
  );
  return queue;
}
