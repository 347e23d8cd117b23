import { ExternalLink } from "lucide-preact";
import { Link } from "wouter-preact";
import type { Session } from "../api/types";
import { changesPath } from "../state/shipping";

/** A page of the dashboard that goes on to the preview. Unlike a sign-in link, it can be reused. */
export const previewPath = (id: string, port: number) => `/preview/${id}/${port}`;

/** A link for each port on which something listens in the session's workspace. */
export function PreviewLinks({
  session,
  offersFrame,
}: {
  session: Session;
  offersFrame?: boolean;
}) {
  const { id, listening, status } = session;
  if (listening.length === 0 || status === "archived") return null;
  return (
    <p class="preview-links">
      {listening.map((port) => (
        <a key={port} href={previewPath(id, port)} target="_blank" rel="noopener">
          Preview :{port} <ExternalLink />
        </a>
      ))}
      {offersFrame && (
        <Link href={`${changesPath(session)}?preview=${listening[0]}`}>Show with the diff</Link>
      )}
    </p>
  );
}
