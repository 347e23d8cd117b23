import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { membersOf, type Need } from "../state/needs";
import { sessions } from "../state/sessions";
import { onFrame } from "../state/stream";
import { toast } from "../ui/toasts";
import { Card } from "./Card";

const STEP = 50;

const idsOf = (card?: Need) =>
  card ? membersOf(card).map(({ key, request }) => request?.id ?? key) : [];

export function Cards({ needs }: { needs: Need[] }) {
  const list = useRef<HTMLDivElement>(null);
  const before = useRef<Need[]>([]);
  const answeredHere = useRef<string[]>([]);
  const [limit, setLimit] = useState(STEP);
  const keys = needs.map(({ key }) => key);
  // A card can be removed before its `request:answered` frame arrives, so remember past cards too.
  const shown = useRef(new Set<string>());
  for (const id of needs.flatMap(idsOf)) shown.current.add(id);

  useLayoutEffect(() => {
    const gone = before.current.findIndex(({ key }) => !keys.includes(key));
    const wasMine = idsOf(before.current[gone]).some((id) => answeredHere.current.includes(id));
    before.current = needs;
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
        const wasMine = answeredHere.current.includes(id);
        if (session && shown.current.has(id) && !wasMine && !document.hidden) {
          const where = decision.includes("by the rule") ? "" : " elsewhere";
          toast({ text: `The request of ${session.name} was ${decision}${where}.` });
        }
      }),
    [],
  );

  return (
    <div class="cards" ref={list}>
      {needs.slice(0, limit).map(({ key, since, session, request, others }) => (
        <Card
          key={key}
          id={key}
          since={since}
          session={session}
          request={request}
          others={others}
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
