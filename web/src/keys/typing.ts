// Distinguishes typed text from shortcuts. A character that is not a shortcut starts a period of
// typing, during which shortcuts are disabled.

const PAUSE_MS = 1_000;

let lastTypedAt: number | undefined;

export function noteTyping(event: KeyboardEvent) {
  lastTypedAt = event.timeStamp;
}

export function stopTyping() {
  lastTypedAt = undefined;
}

/** Shortcuts work again after a pause. Space and Enter stay off, as they may end a slow word. */
export function isTyping({ key, timeStamp }: KeyboardEvent) {
  if (lastTypedAt === undefined) return false;
  return key === " " || key === "Enter" || timeStamp - lastTypedAt < PAUSE_MS;
}
