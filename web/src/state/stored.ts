import { type Signal, signal } from "@preact/signals";

/**
 * A signal that outlives a reload. Where storage is blocked or full, it lasts as the page does.
 * A shared one follows the browser's other tabs, so that none writes over what another has added.
 */
export function stored<T>(name: string, initial: T, { shared = false } = {}): Signal<T> {
  const key = `shepherd:${name}`;
  let saved = initial;
  let heard = false;
  try {
    saved = JSON.parse(localStorage.getItem(key) ?? "null") ?? initial;
  } catch {}
  const value = signal(saved);
  if (shared) {
    addEventListener("storage", (event) => {
      if (event.key !== key) return;
      heard = true;
      value.value = JSON.parse(event.newValue ?? "null") ?? initial;
      heard = false;
    });
  }
  value.subscribe((next) => {
    if (heard) return;
    try {
      if (next === initial) localStorage.removeItem(key);
      else localStorage.setItem(key, JSON.stringify(next));
    } catch {}
  });
  return value;
}
