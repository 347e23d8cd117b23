import { useEffect, useState } from "preact/hooks";
import { api, call } from "../api/client";
import type { Attempt, Diff, FileDiff } from "../api/types";
import { FileName, notesOn, STATUSES } from "../changes/File";
import { Lines } from "../changes/Lines";
import { Counts } from "../shipping/marks";
import { isWide } from "../state/device";
import { sessions } from "../state/sessions";
import { count } from "../text/format";
import { visible } from "../text/visible";
import { useFetched } from "../ui/hooks";
import { useListQuery } from "../ui/ListTools";
import { memo } from "../ui/memo";
import { Problem } from "../ui/parts";
import "../styles/changes.css";

const STEP_FILES = 20;

/** The diff between two attempts. At first, they are the two that rank best. */
export function AttemptsDiff({ id, attempts }: { id: string; attempts: Attempt[] }) {
  const { params, set } = useListQuery();
  const ids = attempts.map(({ sessionId }) => sessionId);
  const [askedFrom, askedTo] = ["from", "to"].map((end) =>
    ids.find((id) => id === params.get(end)),
  );
  const from = askedFrom ?? ids.find((each) => each !== askedTo) ?? "";
  const to = askedTo ?? ids.find((each) => each !== from) ?? "";
  const snapshots = [from, to].map((each) => sessions.value.get(each)?.snapshot);
  const isReadable = snapshots.every(Boolean);
  const { data, problem, reload } = useFetched(`${from} ${to} ${isReadable}`, async () =>
    isReadable
      ? call(api.GET("/api/attempts/{id}/diff", { params: { path: { id }, query: { from, to } } }))
      : undefined,
  );
  useEffect(() => {
    if (problem || (data && (data.base !== snapshots[0] || data.head !== snapshots[1]))) reload();
  }, [...snapshots, data?.base, data?.head]);
  const [limit, setLimit] = useState(STEP_FILES);

  const choice = (label: string, end: string, value: string) => (
    <label class="field half">
      {label}
      <select value={value} onInput={(event) => set(end, event.currentTarget.value)}>
        {attempts.map(({ sessionId, name }) => (
          <option key={sessionId} value={sessionId}>
            {visible(name)}
          </option>
        ))}
      </select>
    </label>
  );

  return (
    <section class="stack attempts-diff" aria-labelledby="attempts-diff">
      <h2 id="attempts-diff">The diff between two attempts</h2>
      <div class="field-grid">
        {choice("From", "from", from)}
        {choice("To", "to", to)}
      </div>
      <Problem text={problem} />
      {!isReadable && <p class="muted">There is no work to compare yet.</p>}
      {isReadable && !data && !problem && <p class="muted">Reading the changes…</p>}
      {data?.files.length === 0 && <p class="muted">Their files are the same.</p>}
      {data?.files.slice(0, limit).map((file) => (
        <File key={file.path} diff={data} file={file} />
      ))}
      {data && data.files.length > limit && (
        <button type="button" onClick={() => setLimit(limit + STEP_FILES)}>
          Show more ({count(data.files.length - limit, "file")} left)
        </button>
      )}
    </section>
  );
}

const File = memo(({ diff, file }: { diff: Diff; file: FileDiff }) => (
  <section class="file" aria-label={file.path}>
    <header>
      <code class="grow">
        <FileName file={file} />
      </code>
      {file.status !== "modified" && <span class="muted">{STATUSES[file.status]}</span>}
      <Counts {...file} />
    </header>
    {notesOn(file).map((note) => (
      <p key={note} class="file-note">
        {note}
      </p>
    ))}
    {file.truncated && (
      <p class="file-note">
        These changes are large, and were left out. Read them on each attempt's Changes tab.
      </p>
    )}
    {file.patch && (
      <Lines
        diff={diff}
        file={file}
        split={isWide.value && file.additions > 0 && file.deletions > 0}
        comments={[]}
        findings={[]}
      />
    )}
  </section>
));
