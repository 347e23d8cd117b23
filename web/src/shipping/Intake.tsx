import { useEffect } from "preact/hooks";
import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { repoName } from "../state/sessions";
import { count } from "../text/format";
import { visible } from "../text/visible";
import { useAction, useFetched } from "../ui/hooks";
import { Age, Problem } from "../ui/parts";

const REFRESH_MS = 15_000;

/** The status of labelled issues, for one repo or for every repo that imports them. */
export function Intake({ repo }: { repo?: string }) {
  const { data = [], reload } = useFetched("intake", () => call(api.GET("/api/intake")));
  useEffect(() => {
    const timer = setInterval(() => document.hidden || reload(), REFRESH_MS);
    return () => clearInterval(timer);
  }, []);
  const { run, busy, problem } = useAction();
  const check = () => run(() => call(api.POST("/api/intake/refresh")).then(reload));
  const shown = data.filter(({ repoPath }) => !repo || repoPath === repo);
  if (shown.length === 0) return null;
  return (
    <section class="intake" aria-label="Issues">
      <div class="grow">
        {shown.map(one)}
        <Problem text={problem} />
      </div>
      <button type="button" class="link" disabled={busy} onClick={check}>
        Check now
      </button>
    </section>
  );
}

function one({ repoPath, label, checkedAt, note, taken, skipped }: Schemas["Intake"]) {
  return (
    <div key={repoPath}>
      <p>
        {count(taken, "issue")} of {visible(repoName(repoPath))} taken for the label{" "}
        <code>{visible(label)}</code>.{" "}
        {checkedAt ? (
          <>
            Checked <Age since={checkedAt} /> ago.
          </>
        ) : (
          "Not checked yet."
        )}
      </p>
      <Problem text={note ?? undefined} />
      {skipped.length > 0 && (
        <details>
          <summary>{skipped.length} left out</summary>
          {skipped.map((reason) => (
            <p key={reason}>{visible(reason)}</p>
          ))}
        </details>
      )}
    </div>
  );
}
