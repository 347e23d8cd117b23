import { type Signal, signal } from "@preact/signals";

/** A signal that outlives a reload. Where storage is blocked or full, it lasts as the page does. */
export function stored<T>(name: string, initial: T): Signal<T> {
  const key = `shepherd:${name}`;
  let saved = initial;
  try {
    saved = JSON.parse(localStorage.getItem(key) ?? "null") ?? initial;
  } catch {}
  const value = signal(saved);
  value.subscribe((next) => {
    try {
      if (next === initial) localStorage.removeItem(key);
      else localStorage.setItem(key, JSON.stringify(next));
    } catch {}
  });
  return value;
}
