// The steps that the user is editing. A session's card and its Steps tab share one draft, so
// neither can approve the unedited steps in the meantime. The browser keeps the draft.
import { signal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { api, call, withId } from "../api/client";
import type { Step } from "../api/types";
import { draftOf } from "../state/drafts";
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
}

export const stepsDraftOf = (sessionId: string) =>
  draftOf<Draft | null>(`steps:${sessionId}`, null);

/** The sessions whose drafts this page is saving. A reload must not leave an editor locked. */
export const saving = signal<string[]>([]);

/** The key of the step whose field gets the focus when it appears. A restored draft has none. */
export const stepToFocus: { current?: number } = {};

/** The session whose Steps tab is open. The editor is then there, and not on its card. */
export const openStepsTab = signal<string | undefined>(undefined);

export function setDraft(sessionId: string, draft: Draft | null) {
  stepsDraftOf(sessionId).value = draft;
}

export function startDraft(sessionId: string, base: Step[]) {
  const steps = base.map(({ id, title, detail }, key) => ({ key, id, title, detail }));
  stepToFocus.current = 0;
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
