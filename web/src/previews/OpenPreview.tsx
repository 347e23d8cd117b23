import { useEffect } from "preact/hooks";
import { Link } from "wouter-preact";
import { useTitle } from "../shell/title";
import { useFetched } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { Advice, adviceFor, fetchLink } from "./link";

/**
 * Replaces itself with a preview. A plain link opens this page in a new tab, so no popup blocker
 * objects to the wait for the sign-in link.
 */
export function OpenPreview({ id, port }: { id: string; port: string }) {
  const {
    data: url,
    problem,
    reload,
  } = useFetched(`${id} ${port}`, () => fetchLink(id, Number(port)));
  const advice = url && adviceFor(url);
  useTitle("Preview");
  useEffect(() => {
    if (url && !advice) location.replace(url);
  }, [url]);
  return (
    <div class="page">
      <div class="narrow stack">
        <h1>Preview</h1>
        <Problem text={problem} />
        {advice && <Advice text={advice} />}
        {problem || advice ? (
          <div class="actions">
            <button type="button" onClick={reload}>
              Try again
            </button>
            {url && (
              <a class="button" href={url} rel="noreferrer">
                Open it anyway
              </a>
            )}
            <Link href={`/agents/${id}/services`}>See the agent's services</Link>
          </div>
        ) : (
          <p class="muted">Opening it…</p>
        )}
      </div>
    </div>
  );
}
