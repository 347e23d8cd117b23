import { signal } from "@preact/signals";

let skewMs = 0;

/** The server's time, to the second. */
export const now = signal(Date.now());

setInterval(() => {
  if (!document.hidden) now.value = Date.now() + skewMs;
}, 1000);

/** Follow the server's clock if this device's is far from it. */
export function setClockBy(response: Response) {
  const skew = Date.parse(response.headers.get("date") ?? "") - Date.now();
  skewMs = Math.abs(skew) > 10_000 ? skew : 0;
}
