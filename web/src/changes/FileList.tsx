import type { ReadonlySignal } from "@preact/signals";
import { Check, MessageSquare } from "lucide-preact";
import { useState } from "preact/hooks";
import type { ChangeSummary, FileDiff } from "../api/types";
import { Counts } from "../shipping/marks";
import { matches } from "../text/format";
import { FileMarks } from "../verification/marks";
import { Path, STATUSES } from "./File";
import { folderOf } from "./patch";

const MAX_LISTED = 500;
const FILTER_FROM = 12;

interface Props {
  files: FileDiff[];
  summary: ChangeSummary | null;
  /** The path of the file that is being read. */
  current: ReadonlySignal<string | undefined>;
  isViewed(file: FileDiff): boolean;
  remarksOn(file: FileDiff): number;
  onChoose(path: string): void;
}

export function FileList({ files, summary, current, isViewed, remarksOn, onChoose }: Props) {
  const [query, setQuery] = useState("");
  const found = files.filter(({ path }) => matches(query, path));
  const listed = found.slice(0, MAX_LISTED);
  return (
    <nav class="file-list" aria-label="Changed files">
      {files.length >= FILTER_FROM && (
        <input
          type="search"
          aria-label="Find a file"
          placeholder="Find a file"
          value={query}
          onInput={(event) => setQuery(event.currentTarget.value)}
        />
      )}
      {listed.map((file, n) => {
        const folder = folderOf(file);
        const [previous, remarks] = [listed[n - 1], remarksOn(file)];
        return (
          <div key={file.path}>
            {folder !== (previous ? folderOf(previous) : "") && (
              <p class="folder clip" title={folder}>
                <Path path={folder} />
              </p>
            )}
            <button
              type="button"
              title={file.path}
              aria-current={file.path === current.value}
              onClick={() => onChoose(file.path)}
            >
              {isViewed(file) ? (
                <Check role="img" aria-label="Viewed" class="tone-done" />
              ) : (
                <span class={`letter ${file.status}`} title={STATUSES[file.status]}>
                  {file.status[0]?.toUpperCase()}
                </span>
              )}
              <span class="clip grow">
                <Path path={file.path.slice(folder.length)} />
              </span>
              <FileMarks summary={summary} path={file.path} />
              {remarks > 0 && (
                <span class="remarks">
                  <MessageSquare role="img" aria-label="Comments" /> {remarks}
                </span>
              )}
              <Counts {...file} />
            </button>
          </div>
        );
      })}
      {found.length > MAX_LISTED && (
        <p class="folder">And {(found.length - MAX_LISTED).toLocaleString("en")} more.</p>
      )}
    </nav>
  );
}
