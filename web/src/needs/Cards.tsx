import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Need } from "../state/needs";
import { sessions } from "../state/sessions";
import { onFrame } from "../state/stream";
import { toast } from "../ui/toasts";
import { Card } from "./Card";

const STEP = 50;

export function Cards({ needs }: { needs: Need[] }) {
  const list = useRef<HTMLDivElement>(null);
  const before = useRef<string[]>([]);
  const answeredHere = useRef<string | undefined>(undefined);
  const [limit, setLimit] = useState(STEP);
  const keys = needs.map(({ key }) => key);
  // A card can be removed before its `request:answered` frame arrives, so remember past cards too.
  const shown = useRef(new Set<string>());
  for (const key of keys) shown.current.add(key);

  useLayoutEffect(() => {
    const gone = before.current.findIndex((key) => !keys.includes(key));
    const wasMine = gone >= 0 && before.current[gone] === answeredHere.current;
    before.current = keys;
    // Move the focus only after the user's own answer, so that a key never approves an unread card.
    if (wasMine && document.activeElement === document.body) {
      const cards = list.current?.querySelectorAll<HTMLElement>("[data-item]");
      cards?.[Math.min(gone, cards.length - 1)]?.focus({ preventScroll: true });
    }
  });

  // Report the real answer, or a tap just after the card was removed would seem to have given it.
  useEffect(
    () =>
      onFrame("request:answered", ({ id, sessionId, decision }) => {
        const session = sessions.peek().get(sessionId);
        if (session && shown.current.has(id) && answeredHere.current !== id && !document.hidden) {
          toast({ text: `The request of ${session.name} was ${decision} elsewhere.` });
        }
      }),
    [],
  );

  return (
    <div class="cards" ref={list}>
      {needs.slice(0, limit).map(({ key, since, session, request }) => (
        <Card
          key={key}
          id={key}
          since={since}
          session={session}
          request={request}
          answeredHere={answeredHere}
        />
      ))}
      {needs.length > limit && (
        <button type="button" onClick={() => setLimit(limit + STEP)}>
          Show more ({needs.length - limit} waiting)
        </button>
      )}
    </div>
  );
}
