import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Need } from "../state/needs";
import { Card } from "./Card";

const SETTLE_MS = 400;
const STEP = 50;

export function Cards({ needs }: { needs: Need[] }) {
  const list = useRef<HTMLDivElement>(null);
  const before = useRef<string[]>([]);
  const answeredHere = useRef<string | undefined>(undefined);
  const [moves, setMoves] = useState(0);
  const [limit, setLimit] = useState(STEP);
  const keys = needs.map(({ key }) => key);

  useLayoutEffect(() => {
    const gone = before.current.findIndex((key) => !keys.includes(key));
    const wasMine = gone >= 0 && before.current[gone] === answeredHere.current;
    before.current = keys;
    if (gone < 0) return;
    // A tap that was meant for the card that left must not land on the one that takes its place.
    setMoves((n) => n + 1);
    setTimeout(() => setMoves((n) => n - 1), SETTLE_MS);
    // The focus moves on only after one's own answer, so a key never approves an unread card.
    if (wasMine && document.activeElement === document.body) {
      const cards = list.current?.querySelectorAll<HTMLElement>("[data-item]");
      cards?.[Math.min(gone, cards.length - 1)]?.focus({ preventScroll: true });
    }
  });

  return (
    <div class="cards" ref={list}>
      {needs.slice(0, limit).map(({ key, since, session, request }) => (
        <Card
          key={key}
          id={key}
          since={since}
          session={session}
          request={request}
          settling={moves > 0}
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
