// The second half of this browser's sign-in. The cookie is sent to every port of the host, agents'
// web servers included, but only pages of this origin can read localStorage.

const NAME = "shepherd:device-key";

/** An in-memory fallback for when localStorage is blocked or full. */
let unstored: string | undefined;

/** Read it again for each request, because another tab may have signed in. */
export function deviceKey(): string | undefined {
  try {
    return unstored ?? localStorage.getItem(NAME) ?? undefined;
  } catch {}
}

export function keepDeviceKey(key: string) {
  try {
    localStorage.setItem(NAME, key);
    unstored = undefined;
  } catch {
    unstored = key;
  }
}

/** Call back when another tab has stored a new key. */
export function onNewDeviceKey(listener: () => void) {
  addEventListener("storage", (event) => event.key === NAME && event.newValue && listener());
}
