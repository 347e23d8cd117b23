// The fields that start an agent from work that has already begun.
import { api, call } from "../api/client";
import { moment } from "../text/format";
import { visible } from "../text/visible";
import { Check } from "../ui/Check";
import { useFetched, useOnReturn } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { LITERAL, Select } from "../ui/Select";

export type WorkField = "work" | "fromBranch" | "fromPr" | "conversationId" | "withChanges";
type Draft = Partial<Record<WorkField, string>>;

const KINDS = {
  "": "None",
  changes: "Your uncommitted changes",
  branch: "A branch",
  pr: "A pull request",
  conversation: "An earlier conversation",
};
const MAX_TITLE_CHARS = 80;

/** The request's fields. What was typed for another kind of work stays in the draft, unsent. */
export function workOf({ work, fromBranch, fromPr, conversationId, withChanges }: Draft): {
  withChanges?: boolean;
  fromBranch?: string;
  fromPr?: string;
  conversationId?: string;
} {
  if (work === "changes") return { withChanges: true };
  if (work === "branch")
    return { fromBranch: fromBranch?.trim(), withChanges: withChanges === "true" };
  if (work === "pr") return { fromPr: fromPr?.trim() };
  return work === "conversation" ? { conversationId, withChanges: withChanges !== "false" } : {};
}

interface Props {
  repo: string;
  draft: Draft;
  change(fields: Draft): void;
  bind(field: WorkField): { value: string; onInput(event: Event): void };
}

export function ExistingWork({ repo, draft, change, bind }: Props) {
  const { work = "" } = draft;
  return (
    <>
      <Select
        label="Existing work to bring in"
        options={KINDS}
        value={work}
        onInput={({ target }) =>
          change({ work: (target as HTMLSelectElement).value, withChanges: "" })
        }
      />
      {work === "branch" && (
        <label class="field">
          Branch to bring in
          <input
            required
            list="branches"
            placeholder="A local branch, or origin/NAME"
            {...LITERAL}
            {...bind("fromBranch")}
          />
        </label>
      )}
      {work === "pr" && (
        <label class="field">
          Pull request to bring in
          <input required placeholder="Its number or URL" {...LITERAL} {...bind("fromPr")} />
        </label>
      )}
      {work === "conversation" && <Conversations repo={repo} {...bind("conversationId")} />}
      {(work === "branch" || work === "conversation") && (
        <Check
          label="With the uncommitted changes of its checkout"
          checked={Boolean(workOf(draft).withChanges)}
          onChange={(checked) => change({ withChanges: String(checked) })}
        />
      )}
    </>
  );
}

function Conversations({ repo, ...bound }: { repo: string } & ReturnType<Props["bind"]>) {
  const { data, problem, reload } = useFetched(repo, async () =>
    repo ? call(api.GET("/api/repos/conversations", { params: { query: { repo } } })) : [],
  );
  useOnReturn(reload);
  const options = (data ?? []).map(({ id, title, updatedAt, branch }) => [
    id,
    visible(
      [title.slice(0, MAX_TITLE_CHARS), branch, moment(updatedAt)].filter(Boolean).join(" · "),
    ),
  ]);
  const prompt = data?.length === 0 ? "This repo has none" : "Choose one";
  return (
    <>
      <Select
        required
        label="Conversation to continue"
        options={{ "": prompt, ...Object.fromEntries(options) }}
        {...bound}
      />
      <Problem text={problem} />
    </>
  );
}
