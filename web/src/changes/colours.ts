// Syntax highlighting. The text is shown plain until it is ready, or if it fails.
import { useEffect, useState } from "preact/hooks";
import { workerUrl } from "../state/workers";
import script from "./highlighter?worker&url";
import type { Row } from "./patch";

export type Token = [text: string, className: string];
export type Colours = ReadonlyMap<Row, Token[]>;
export interface Job {
  path: string;
  texts: string[];
}

const LIMIT_MS = 5_000;
const MAX_LINE_CHARS = 2_000;
const NONE: Colours = new Map();

let worker: Worker | undefined;
let queue: Promise<unknown> = Promise.resolve();

const answerOf = (asked: Worker, limitMs: number) =>
  new Promise<Token[][][]>((resolve, reject) => {
    asked.onmessage = ({ data }) => resolve(data);
    asked.onerror = reject;
    setTimeout(reject, limitMs);
  });

async function ask(job: Job) {
  try {
    if (!worker) {
      worker = new Worker(workerUrl(script));
      await answerOf(worker, 60_000);
    }
    worker.postMessage(job);
    return await answerOf(worker, LIMIT_MS);
  } catch {
    worker?.terminate();
    worker = undefined;
    return [];
  }
}

/** Each side of each hunk is read as one text, so a string or a comment can span lines. */
async function colour(path: string, rows: Row[]): Promise<Colours> {
  const hunks: Row[][] = [];
  for (const row of rows) {
    if (row.kind === "hunk") hunks.push([]);
    else if (row.text.length <= MAX_LINE_CHARS) hunks.at(-1)?.push(row);
  }
  const runs = hunks.flatMap((hunk) => [hunk.filter((r) => r.old), hunk.filter((r) => r.new)]);
  const answer = await ask({ path, texts: runs.map((run) => run.map((r) => r.text).join("\n")) });
  const colours = new Map<Row, Token[]>();
  runs.forEach((run, n) => {
    run.forEach((row, line) => {
      const tokens = answer[n]?.[line];
      // Highlighting must never change a line's text.
      if (tokens?.map(([text]) => text).join("") === row.text) colours.set(row, tokens);
    });
  });
  return colours;
}

export function useColours(path: string, rows: Row[]): Colours {
  const [colours, setColours] = useState(NONE);
  useEffect(() => {
    let wanted = true;
    queue = queue.then(async () => wanted && setColours(await colour(path, rows)));
    return () => {
      wanted = false;
    };
  }, [path, rows]);
  return colours;
}
