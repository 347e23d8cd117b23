// Shows push notifications, and an offline page while the server is unreachable. It caches nothing.

const OFFLINE_PAGE = `<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><meta name="color-scheme" content="light dark">
<meta http-equiv="refresh" content="3"><title>Offline · Shepherd</title>
<main style="font: 16px/1.5 system-ui; max-width: 26em; margin: 25vh auto; padding: 0 1em">
<h1>Shepherd is out of reach</h1>
<p>Check that <code>shepherd serve</code> runs and that this device is on its network.
This page tries again by itself.</p></main>`;

self.addEventListener("install", () => self.skipWaiting());
self.addEventListener("activate", (event) => event.waitUntil(self.clients.claim()));

self.addEventListener("fetch", (event) => {
  if (event.request.mode !== "navigate") return;
  const headers = { "Content-Type": "text/html" };
  event.respondWith(fetch(event.request).catch(() => new Response(OFFLINE_PAGE, { headers })));
});

self.addEventListener("push", (event) => {
  const { title, body, url, tag } = event.data.json();
  const options = { body, tag, renotify: Boolean(tag), icon: "/icon-192.png", data: { url } };
  event.waitUntil(self.registration.showNotification(title, options));
});

self.addEventListener("notificationclick", (event) => {
  event.notification.close();
  // Use only the path, because this device may reach the server under a different host name.
  const { pathname } = new URL(event.notification.data.url ?? "/", self.location.origin);
  event.waitUntil(show(pathname));
});

async function show(path) {
  const [open] = await self.clients.matchAll({ type: "window" });
  if (!open) return self.clients.openWindow(self.location.origin + path);
  open.postMessage({ path });
  return open.focus();
}
