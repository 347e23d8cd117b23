import type { Landing, Session } from "../api/types";
import { draftOf } from "../state/drafts";
import { landings } from "../state/shipping";

interface LandDraft {
  /** This is set once the user has edited the proposed message. */
  message?: string;
  method?: Landing["method"];
  onto?: string;
  sendBack: boolean;
  /** When a landing with this message was requested. */
  requestedAt?: number;
}

const NO_DRAFT: LandDraft = { sendBack: true };

/** A commit message is kept until the work has landed, since a failed landing needs it again. */
export function useLandDraft({ id }: Session) {
  const draft = draftOf(`land:${id}`, NO_DRAFT);
  const { requestedAt = Number.POSITIVE_INFINITY } = draft.value;
  const hasLanded = landings.value.some(
    (each) => each.sessionId === id && each.state === "landed" && each.createdAt >= requestedAt,
  );
  const fields = hasLanded ? NO_DRAFT : draft.value;
  function edit(changed: Partial<LandDraft>) {
    draft.value = { ...fields, ...changed };
  }
  return { ...fields, edit };
}
