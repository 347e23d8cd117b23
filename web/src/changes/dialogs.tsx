// The dialogs for acting on the displayed changes. Each action names that exact snapshot.

import { useState } from "preact/hooks";
import { api, call, withId } from "../api/client";
import type { Diff, Session } from "../api/types";
import { useEffectiveConfig } from "../settings/useEffectiveConfig";
import { draftOf } from "../state/drafts";
import { announceMessage } from "../state/messages";
import { collisionsOf } from "../state/shipping";
import { count } from "../text/format";
import { visible } from "../text/visible";
import { Check } from "../ui/Check";
import { FormDialog } from "../ui/FormDialog";
import { focusOnMount } from "../ui/hooks";
import { Sentence, Warnings } from "../ui/parts";
import { change, draftsOf, linesOf, messageFrom, moved, remove } from "./drafts";
import { Path } from "./File";

export interface DialogProps {
  session: Session;
  diff: Diff;
  onClose(): void;
}

export const writtenFor = ({ id }: Session) =>
  draftsOf(id).value.comments.filter(({ text }) => text.trim());

export function SendComments({ session, diff, onClose }: DialogProps) {
  const drafts = draftsOf(session.id);
  const written = writtenFor(session);

  async function send() {
    const sent = drafts.value;
    const body = await messageFrom(session.id, sent, diff);
    const { messageId } = await call(
      api.POST("/api/sessions/{id}/comments", { ...withId(session.id), body }),
    );
    remove(drafts, ...sent.comments);
    change(drafts, { text: "" });
    announceMessage(session, messageId, "the comments");
  }

  return (
    <FormDialog
      title={`Comments for ${visible(session.name)}`}
      submitLabel="Send"
      submit={send}
      onClose={onClose}
    >
      <label class="field">
        On the work as a whole
        <textarea
          ref={written.length ? undefined : focusOnMount}
          rows={3}
          required={written.length === 0}
          placeholder={written.length ? "Optional" : "To comment on a line, choose its number."}
          value={drafts.value.text}
          onInput={(event) => change(drafts, { text: event.currentTarget.value })}
        />
      </label>
      {written.map((draft) => (
        <div key={draft.id}>
          <p class="muted">
            <code>
              <Path path={draft.path} />
            </code>
            , {linesOf(moved(draft, diff) ?? draft)}
          </p>
          <p class="finding">{visible(draft.text)}</p>
        </div>
      ))}
    </FormDialog>
  );
}

/** Say why the work may not be ready to ship. */
export function warningsFor(session: Session) {
  const { review, status, verification } = session;
  const unsent = writtenFor(session).length;
  return [
    (status === "running" || status === "blocked" || session.reason === "interrupted") &&
      "The agent has not finished.",
    unsent > 0 && `You have not sent ${count(unsent, "comment")}.`,
    verification?.current &&
      verification.verdict === "failing" &&
      "Its verdict is that the tests fail.",
    review?.current && review.state === "changes" && "The reviewer asked for changes.",
    review?.current && review.state === "running" && "The reviewer has not finished.",
  ].filter((warning) => typeof warning === "string");
}

/** Work that is not on the session's own branch needs an explicit confirmation. */
export function useOtherBranch({ branchNote, headBranch }: Session) {
  const [confirmed, setConfirmed] = useState<string>();
  const source = headBranch ?? "HEAD";
  const fromBranch = branchNote && confirmed === source ? source : undefined;
  const field = branchNote && (
    <>
      <p class="notice">
        <Sentence text={branchNote} /> These changes may not be the agent's work.
      </p>
      <Check
        required
        label={`Take the work from ${visible(source)}`}
        checked={fromBranch !== undefined}
        onChange={(checked) => setConfirmed(checked ? source : undefined)}
      />
    </>
  );
  return { fromBranch, field };
}

export function AskForReview({ session, onClose }: DialogProps) {
  const [sendBack, setSendBack] = useState(false);
  return (
    <FormDialog
      title="Ask the reviewer"
      submitLabel="Start the review"
      submit={() =>
        call(api.POST("/api/sessions/{id}/review", { ...withId(session.id), body: { sendBack } }))
      }
      onClose={onClose}
    >
      <p class="muted">
        A second, read-only agent reads the changes and gives a verdict. It costs tokens.
      </p>
      <Check
        label="Send its findings to the agent, up to three rounds"
        checked={sendBack}
        onChange={setSendBack}
      />
    </FormDialog>
  );
}

interface PullDraft {
  title: string;
  text: string;
  draft: boolean;
  /** Unset until the user overrides the repo's default. */
  evidence?: boolean;
}

const NO_PULL_DRAFT: PullDraft = { title: "", text: "", draft: false };

export function OpenPullRequest({ session, diff, onClose }: DialogProps) {
  const typed = draftOf(`pull-request:${session.id}`, NO_PULL_DRAFT);
  const { title, text, draft, evidence } = typed.value;
  const inRepo = useEffectiveConfig(session.repoPath ?? "").data;
  const open = session.pullRequest?.state === "open" && session.pullRequest;
  const fields = {
    title: title.trim() || undefined,
    body: text.trim() || undefined,
    draft,
    evidence,
  };
  const { fromBranch, field } = useOtherBranch(session);
  const body = { head: diff.head, fromBranch, ...(open ? {} : fields) };
  const collisions = collisionsOf(session.id);
  const warnings = [
    ...warningsFor(session),
    collisions.some(({ sessionIds }) => sessionIds.length === 1) && "It conflicts with its base.",
    collisions.some(({ kind }) => kind === "tests") &&
      "It fails the tests together with other work.",
  ].filter((warning) => typeof warning === "string");

  function edit(changed: Partial<PullDraft>) {
    typed.value = { ...typed.value, ...changed };
  }

  async function push() {
    await call(api.POST("/api/sessions/{id}/pr", { ...withId(session.id), body }));
    typed.value = NO_PULL_DRAFT;
  }

  return (
    <FormDialog
      title={open ? `Push to #${open.number}` : "Open a pull request"}
      submitLabel={open ? "Push" : "Push and open"}
      submit={push}
      onClose={onClose}
    >
      <p class="muted">All of this snapshot goes to the forge, uncommitted files too.</p>
      <Warnings texts={warnings} />
      {field}
      {!open && (
        <>
          <label class="field">
            Title
            <input
              placeholder="From the agent's work"
              value={title}
              onInput={(event) => edit({ title: event.currentTarget.value })}
            />
          </label>
          <label class="field">
            Description
            <textarea
              rows={4}
              value={text}
              onInput={(event) => edit({ text: event.currentTarget.value })}
            />
          </label>
          <Check
            label="Add the evidence: the verdict, the size and the reviewer's opinion"
            checked={evidence ?? inRepo?.prEvidence?.value === true}
            onChange={(evidence) => edit({ evidence })}
          />
          <Check label="As a draft" checked={draft} onChange={(draft) => edit({ draft })} />
        </>
      )}
    </FormDialog>
  );
}
