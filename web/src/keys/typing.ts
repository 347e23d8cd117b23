// Tells words that are being typed from shortcuts. A character that is no shortcut starts a spell
// of typing, in which no key is one.

const PAUSE_MS = 1_000;

let lastTypedAt: number | undefined;

export function noteTyping(event: KeyboardEvent) {
  lastTypedAt = event.timeStamp;
}

export function stopTyping() {
  lastTypedAt = undefined;
}

/** Shortcuts work again after a pause. Space and Enter do not, since they follow a slow word too. */
export function isTyping({ key, timeStamp }: KeyboardEvent) {
  if (lastTypedAt === undefined) return false;
  return key === " " || key === "Enter" || timeStamp - lastTypedAt < PAUSE_MS;
}
