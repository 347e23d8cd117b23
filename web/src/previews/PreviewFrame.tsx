import { ExternalLink, RotateCw, X } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import type { Session } from "../api/types";
import { useFetched } from "../ui/hooks";
import { IconButton } from "../ui/IconButton";
import { Problem } from "../ui/parts";
import { Advice, adviceFor, fetchLink } from "./link";
import { previewPath } from "./PreviewLinks";
import "../styles/preview-frame.css";

// The page keeps its own origin, which its cookie needs. It cannot navigate the dashboard.
const SANDBOX = "allow-scripts allow-same-origin allow-forms allow-modals allow-popups";

interface Props {
  session: Session;
  port: number;
  /** Without a port, close the frame. */
  onChoose(port?: number): void;
}

export function PreviewFrame({ session: { id, listening }, port, onChoose }: Props) {
  const [reloads, setReloads] = useState(0);
  const isListening = listening.includes(port);
  return (
    <section class="preview-frame" aria-label="Preview">
      <header>
        <div class="filters grow">
          {[...new Set([...listening, port])]
            .toSorted((a, b) => a - b)
            .map((each) => (
              <button
                type="button"
                key={each}
                class="quiet"
                aria-pressed={each === port}
                onClick={() => onChoose(each)}
              >
                Port {each}
              </button>
            ))}
        </div>
        <IconButton
          label="Reload the preview"
          Icon={RotateCw}
          onClick={() => setReloads(reloads + 1)}
        />
        <a
          class="button quiet"
          href={previewPath(id, port)}
          target="_blank"
          rel="noopener"
          aria-label="Open it in a new tab"
          title="Open it in a new tab"
        >
          <ExternalLink />
        </a>
        <IconButton label="Close the preview" Icon={X} onClick={() => onChoose()} />
      </header>
      <Page key={`${port} ${reloads}`} id={id} port={port} isListening={isListening} />
    </section>
  );
}

function Page({ id, port, isListening }: { id: string; port: number; isListening: boolean }) {
  const { data: link, problem, reload } = useFetched("link", () => fetchLink(id, port));
  const [url, setUrl] = useState<string>();
  // Each reconnection brings a new link. Loading it would lose what was typed in the page, so it is
  // used only if the preview has moved, as it does when the server restarts.
  if (link && (!url || new URL(link).origin !== new URL(url).origin)) setUrl(link);
  useEffect(() => {
    if (isListening && problem) reload();
  }, [isListening]);

  if (!url) return <Problem text={problem} />;
  const advice = adviceFor(url);
  if (advice) return <Advice text={advice} />;
  return (
    <>
      {!isListening && <p class="notice">Nothing listens on this port now.</p>}
      <iframe key={url} title={`Preview of port ${port}`} src={url} sandbox={SANDBOX} />
    </>
  );
}
