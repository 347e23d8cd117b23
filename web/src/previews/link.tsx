// The one-time link that signs this browser in to a preview.
import { api, call, withId } from "../api/client";
import { Sentence } from "../ui/parts";

export async function fetchLink(id: string, port: number): Promise<string> {
  const previews = await call(api.GET("/api/sessions/{id}/previews", withId(id)));
  const url = previews.find((preview) => preview.port === port)?.url;
  if (url) return url;
  throw new Error(`Nothing listens on port ${port} in this workspace. Start its service again.`);
}

const HTTPS_ADVICE =
  "The dashboard uses HTTPS, but this preview has only an HTTP address. In the server's " +
  'settings, choose a range such as `preview_ports = "7340-7349"`, and set ' +
  `\`preview_url = "https://${location.hostname}:{port}"\`. Then forward each of those ports ` +
  "through your proxy or tunnel, and restart the server.";
const SAFARI_ADVICE =
  "This preview has a host name of its own under `localhost`, which Safari may not open. Use " +
  `Chrome or Firefox, or set \`preview_url = "http://${location.hostname}:{port}"\` in the ` +
  "server's settings and restart it. With that setting, the dev server of a trusted or standard " +
  "agent could take your sign-in to other previews.";

/** Says what to do if this browser is unlikely to open the link, or to frame it. */
export function adviceFor(url: string): string | undefined {
  // A proxy that adds HTTPS rarely forwards a preview's port.
  if (location.protocol === "https:" && url.startsWith("http:")) return HTTPS_ADVICE;
  const isSafari = navigator.vendor.startsWith("Apple");
  return isSafari && new URL(url).hostname.endsWith(".localhost") ? SAFARI_ADVICE : undefined;
}

export function Advice({ text }: { text: string }) {
  return (
    <p class="notice" role="alert">
      <Sentence text={text} />
    </p>
  );
}
