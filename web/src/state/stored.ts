import { type Signal, signal } from "@preact/signals";

const PREFIX = "shepherd:";

/**
 * A signal that is persisted in browser storage, or only in memory if that is blocked or full. A
 * shared one syncs with the browser's other tabs, so that no tab overwrites another's changes.
 */
export function stored<T>(name: string, initial: T, { shared = false } = {}): Signal<T> {
  const key = PREFIX + name;
  let saved = initial;
  let fromOtherTab = false;
  try {
    saved = JSON.parse(localStorage.getItem(key) ?? "null") ?? initial;
  } catch {}
  const value = signal(saved);
  if (shared) {
    addEventListener("storage", (event) => {
      if (event.key !== key) return;
      fromOtherTab = true;
      value.value = JSON.parse(event.newValue ?? "null") ?? initial;
      fromOtherTab = false;
    });
  }
  value.subscribe((next) => {
    if (fromOtherTab) return;
    try {
      if (next === initial) localStorage.removeItem(key);
      else localStorage.setItem(key, JSON.stringify(next));
    } catch {}
  });
  return value;
}

/** Remove the stored values whose names match. */
export function forgetStored(matches: (name: string) => boolean) {
  try {
    for (const key of Object.keys(localStorage)) {
      if (key.startsWith(PREFIX) && matches(key.slice(PREFIX.length))) localStorage.removeItem(key);
    }
  } catch {}
}
