import { useEffect, useRef, useState } from "preact/hooks";
import { api, call, messageOf, withId } from "../api/client";
import type { Diff, FileDiff, Session } from "../api/types";
import { isVisible } from "../state/device";
import { useFetched } from "../ui/hooks";
import { byFolder, hunksOnly } from "./patch";

/** Return the last snapshot that was viewed on any device, other than the one that is shown. */
export function useLastLook({ id, seen }: Session, shown: string | undefined) {
  const { data } = useFetched(`${id} ${seen}`, () =>
    call(api.GET("/api/sessions/{id}/looks", withId(id))),
  );
  return shown && [seen, ...(data ?? [])].find((look) => look && look !== shown);
}

/** A diff that stays fixed, even across reconnections, until the user asks to reload it. */
export function useDiff({ id, snapshot, repoPath }: Session, since?: string, head?: string) {
  const [shown, setShown] = useState<{
    diff?: Diff;
    since?: string;
    head?: string;
    problem?: string;
  }>({});
  const [busy, setBusy] = useState(true);
  const [reloads, setReloads] = useState(0);
  // The last snapshot from the stream. It can be older than the diff, which takes a new snapshot.
  const older = useRef(snapshot);
  const { diff } = shown;
  const fetchDiff = (query: {
    since?: string;
    file?: string;
    head?: string;
    wholeFile?: boolean;
  }) => call(api.GET("/api/sessions/{id}/diff", { params: { path: { id }, query } }));

  useEffect(() => {
    let wanted = true;
    older.current = snapshot;
    setBusy(true);
    fetchDiff({ since, head })
      .then(
        (diff) =>
          wanted && setShown({ diff: { ...diff, files: byFolder(diff.files) }, since, head }),
        (error) => wanted && setShown((old) => ({ ...old, problem: messageOf(error) })),
      )
      .then(() => wanted && setBusy(false));
    return () => {
      wanted = false;
    };
  }, [id, repoPath, since, head, reloads]);

  useEffect(() => {
    if (!diff || shown.head || diff.seen === diff.head || !isVisible.value) return;
    const body = { head: diff.head };
    // A failure is harmless: the next visit only shows more changes as new.
    call(api.POST("/api/sessions/{id}/seen", { ...withId(id), body })).catch(() => {});
  }, [diff?.head, isVisible.value]);

  async function fetchFile({ path }: FileDiff, wholeFile?: boolean) {
    const { files } = await fetchDiff({
      since: shown.since,
      file: path,
      head: diff?.head,
      wholeFile,
    });
    const found = files.find((file) => file.path === path);
    if (found && !found.truncated) return found;
    throw new Error("That is too large to show. Read it with git in the agent's workspace.");
  }

  function replace(file: FileDiff, next: FileDiff) {
    setShown((old) => ({
      ...old,
      diff: old.diff && { ...old.diff, files: old.diff.files.map((f) => (f === file ? next : f)) },
    }));
  }

  const loadWhole = async (file: FileDiff) => replace(file, await fetchFile(file));

  /** Show a file's unchanged lines too, or go back to its hunks. */
  async function showWholeFile(file: FileDiff, isWanted: boolean) {
    const next = isWanted ? await fetchFile(file, true) : (hunksOnly.get(file) ?? file);
    if (isWanted) hunksOnly.set(next, file);
    replace(file, next);
  }

  if (snapshot === diff?.head) older.current = snapshot;
  const outdated = Boolean(
    diff && !busy && !shown.head && snapshot !== diff.head && snapshot !== older.current,
  );
  return {
    ...shown,
    busy,
    outdated,
    loadWhole,
    showWholeFile,
    reload: () => setReloads((n) => n + 1),
  };
}
