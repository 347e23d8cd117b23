// The one-time link that signs this browser in to a preview.
import { api, call, withId } from "../api/client";
import { Sentence } from "../ui/parts";

export async function fetchLink(id: string, port: number): Promise<string> {
  const previews = await call(api.GET("/api/sessions/{id}/previews", withId(id)));
  const url = previews.find((preview) => preview.port === port)?.url;
  if (url) return url;
  throw new Error(`Nothing listens on port ${port} in this workspace. Start its service again.`);
}

/** A browser does not frame such a link, and a proxy that adds HTTPS rarely forwards its port. */
export const lacksHttps = (url: string) =>
  location.protocol === "https:" && url.startsWith("http:");

export function HttpsAdvice() {
  const text =
    "The dashboard uses HTTPS, but this preview has only an HTTP address. In the server's " +
    'settings, choose a range such as `preview_ports = "7340-7349"`, and set ' +
    `\`preview_url = "https://${location.hostname}:{port}"\`. Then forward each of those ports ` +
    "through your proxy or tunnel, and restart the server.";
  return (
    <p class="notice" role="alert">
      <Sentence text={text} />
    </p>
  );
}
