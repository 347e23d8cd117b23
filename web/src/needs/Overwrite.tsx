import { api, call, withId } from "../api/client";
import type { AgentRequest, Schemas } from "../api/types";
import { Diff } from "../text/Diff";
import { useFetched } from "../ui/hooks";
import { Sentence } from "../ui/parts";

export type ExistingFile = Schemas["ExistingFile"];

export const isWrite = ({ display }: AgentRequest) =>
  display.type === "edit" && display.changes.some(({ content }) => content !== undefined);

/** Return the file that a request would overwrite, or undefined while it is loading. */
export function useExistingFile(request: AgentRequest): ExistingFile | undefined {
  const { data, problem } = useFetched(request.id, async () =>
    isWrite(request) ? call(api.GET("/api/requests/{id}/file", withId(request.id))) : undefined,
  );
  return problem ? { exists: null, content: null, note: problem } : data;
}

export const writeVerb = (existing?: ExistingFile | null) =>
  existing?.exists ? "Overwrite" : existing?.exists === false ? "Create" : "Write";

export function Overwrite({
  existing,
  content,
}: {
  existing?: ExistingFile | null;
  content: string;
}) {
  if (existing === null) return <Diff before="" after={content} />;
  if (!existing) return <p class="muted">Reading what the file holds now…</p>;
  return (
    <>
      {existing.note && (
        <p class="notice">
          This {existing.exists ? "overwrites" : "may overwrite"} an existing file, whose content
          cannot be shown. <Sentence text={existing.note} />
        </p>
      )}
      <Diff before={existing.content ?? ""} after={content} wholeFile={existing.content !== null} />
    </>
  );
}
