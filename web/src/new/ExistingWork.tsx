// The fields that start an agent from work that has already begun.
import { api, call } from "../api/client";
import { moment } from "../text/format";
import { visible } from "../text/visible";
import { Check } from "../ui/Check";
import { useFetched, useOnReturn } from "../ui/hooks";
import { Problem, Sentence } from "../ui/parts";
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
  localBranches: string[];
  hasConversations: boolean;
  draft: Draft;
  change(fields: Draft): void;
  bind(field: WorkField): { value: string; onInput(event: Event): void };
}

export function ExistingWork({
  repo,
  localBranches,
  hasConversations,
  draft,
  change,
  bind,
}: Props) {
  const { work = "" } = draft;
  const { conversation, ...otherKinds } = KINDS;
  return (
    <>
      <Select
        label="Existing work to bring in"
        options={hasConversations ? KINDS : otherKinds}
        value={work}
        onInput={({ target }) =>
          change({ work: (target as HTMLSelectElement).value, withChanges: "" })
        }
      />
      {work === "branch" && (
        <Offering
          label="Branch to bring in"
          placeholder="A local branch, or origin/NAME"
          repo={repo}
          known={localBranches}
          fetch={remoteBranches}
          {...bind("fromBranch")}
        />
      )}
      {work === "pr" && (
        <Offering
          label="Pull request to bring in"
          placeholder="An open one, or any number or URL"
          repo={repo}
          fetch={openPulls}
          {...bind("fromPr")}
        />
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

type Offer = { value: string; label?: string };

async function remoteBranches(repo: string): Promise<Offer[]> {
  const names = await call(api.GET("/api/repos/remote-branches", { params: { query: { repo } } }));
  return names.map((value) => ({ value }));
}

async function openPulls(repo: string): Promise<Offer[]> {
  const pulls = await call(api.GET("/api/repos/pulls", { params: { query: { repo } } }));
  return pulls.map(({ number, title, isFromFork }) => ({
    value: `#${number}`,
    label: visible(title.slice(0, MAX_TITLE_CHARS)) + (isFromFork ? " · from a fork" : ""),
  }));
}

interface OfferingProps extends ReturnType<Props["bind"]> {
  label: string;
  placeholder: string;
  repo: string;
  known?: string[];
  fetch(repo: string): Promise<Offer[]>;
}

/** A field that offers what the repo has, and also takes any other text. */
function Offering({ label, repo, known = [], fetch, ...input }: OfferingProps) {
  const { data, problem } = useFetched(repo, async () => (repo ? fetch(repo) : []));
  const offers: Offer[] = [...known.map((value) => ({ value })), ...(data ?? [])];
  return (
    <>
      <label class="field">
        {label}
        <input required list="existing-work" {...LITERAL} {...input} />
      </label>
      <datalist id="existing-work">
        {offers.map((offer) => (
          <option key={offer.value} {...offer} />
        ))}
      </datalist>
      {problem && (
        <p class="muted">
          <Sentence text={`They could not be listed. ${problem}`} />
        </p>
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
