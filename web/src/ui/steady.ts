// A click that was meant for something else must not land on a button that has just appeared or
// moved under the pointer.
import { useLayoutEffect, useRef, useState } from "preact/hooks";

const SETTLE_MS = 500;
const TOLERANCE_PX = 8;

const checks = new Set<() => void>();
let isDue = false;

/** The check runs before the changed page is painted. */
function checkSoon() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(() => {
    isDue = false;
    for (const check of checks) check();
  });
}

const changes = new MutationObserver(checkSoon);

/** Where the layout puts an element. Scrolling does not count, since the user does that. */
function positionOf(element: HTMLElement) {
  let [x, y] = [0, 0];
  for (let box: Element | null = element; box instanceof HTMLElement; box = box.offsetParent) {
    x += box.offsetLeft;
    y += box.offsetTop;
  }
  return { x, y };
}

/** Return a test for whether an item was there from the start, or joined more than a moment ago. */
export function useSettled(ids: string[]) {
  const joinedAt = useRef(new Map(ids.map((id) => [id, -Infinity])));
  joinedAt.current = new Map(ids.map((id) => [id, joinedAt.current.get(id) ?? performance.now()]));
  return (id: string) => performance.now() - (joinedAt.current.get(id) ?? Infinity) >= SETTLE_MS;
}

/** Return a ref for a control, and whether that control has stayed in place for a moment. */
export function useSteady<T extends HTMLElement>() {
  const ref = useRef<T>(null);
  const [steady, setSteady] = useState(false);

  useLayoutEffect(() => {
    let place: { x: number; y: number } | undefined;
    let timer = setTimeout(() => setSteady(true), SETTLE_MS);
    function check() {
      if (!ref.current) return;
      const now = positionOf(ref.current);
      place ??= now;
      if (Math.hypot(now.x - place.x, now.y - place.y) <= TOLERANCE_PX) return;
      place = now;
      setSteady(false);
      clearTimeout(timer);
      timer = setTimeout(() => setSteady(true), SETTLE_MS);
    }
    checks.add(check);
    changes.observe(document.body, { childList: true, characterData: true, subtree: true });
    checkSoon();
    return () => {
      clearTimeout(timer);
      checks.delete(check);
      if (checks.size === 0) changes.disconnect();
    };
  }, []);

  return { ref, steady };
}
