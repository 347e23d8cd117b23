// The service worker, and this browser's Web Push subscription.

import { navigate } from "wouter-preact/use-browser-location";
import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { workerUrl } from "./workers";

export function startServiceWorker() {
  if (!("serviceWorker" in navigator)) return;
  navigator.serviceWorker.register(workerUrl("/service-worker.js")).catch(console.warn);
  navigator.serviceWorker.onmessage = ({ data }) => navigate(data.path);
}

/** Return the reason why this browser cannot receive push notifications, if there is one. */
export function pushObstacle(): string | undefined {
  if (!isSecureContext) {
    return "Browsers allow notifications only over HTTPS or on localhost. Reach Shepherd through `tailscale serve` or a reverse proxy.";
  }
  if (!("PushManager" in window && "Notification" in window)) {
    return "This browser has no Web Push. On an iPhone or iPad, add Shepherd to the Home Screen and open it from there.";
  }
  if (Notification.permission === "denied") {
    return "Notifications are blocked for this site. Allow them in the browser's site settings.";
  }
}

const pushManager = async () => (await navigator.serviceWorker.ready).pushManager;

export async function turnOnPush() {
  if ((await Notification.requestPermission()) !== "granted") {
    throw new Error("The browser did not allow notifications. Allow them in its site settings.");
  }
  const { publicKey } = await call(api.GET("/api/push/key"));
  const manager = await pushManager();
  await (await manager.getSubscription())?.unsubscribe(); // It may be for another server's key.
  const subscription = await manager
    .subscribe({ userVisibleOnly: true, applicationServerKey: publicKey })
    .catch((error: Error) => {
      throw new Error(
        `The browser's push service refused: ${error.message}. Private windows and some browsers have none; use the webhook there.`,
      );
    });
  const body = subscription.toJSON() as Schemas["PushSubscription"];
  await call(api.PUT("/api/push/subscription", { body }));
}

export async function turnOffPush() {
  await call(api.DELETE("/api/push/subscription"));
  await (await (await pushManager()).getSubscription())?.unsubscribe();
}
