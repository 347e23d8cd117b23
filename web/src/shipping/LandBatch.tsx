// The dialog that confirms a landing of several agents' work as one batch.
import { useState } from "preact/hooks";
import { navigate } from "wouter-preact/use-browser-location";
import { api, call, withId } from "../api/client";
import type { Landing, Session } from "../api/types";
import { warningsFor } from "../changes/dialogs";
import { repoName, sessions } from "../state/sessions";
import { collisions } from "../state/shipping";
import { baseName, count } from "../text/format";
import { visible } from "../text/visible";
import { Check } from "../ui/Check";
import { FormDialog } from "../ui/FormDialog";
import { useFetched } from "../ui/hooks";
import { Warnings } from "../ui/parts";
import { ChangeMarks, VerdictMark } from "../verification/marks";
import { MethodChoice } from "./MethodChoice";
import { Counts } from "./marks";
import "../styles/verification.css";

const ALL_OF = new Intl.ListFormat("en-GB");
const namesOf = (some: Session[]) => ALL_OF.format(some.map(({ name }) => name));

/** Say which of the chosen work does not go together. */
function clashesAmong(chosen: Session[]) {
  const found = collisions.value.flatMap(({ kind, sessionIds }) => {
    const members = chosen.filter(({ id }) => sessionIds.includes(id));
    if (members.length < sessionIds.length) return [];
    if (kind === "tests") return `${namesOf(members)} fail the tests together.`;
    return `${namesOf(members)} ${members.length > 1 ? "conflict with each other" : "conflicts with its base"}.`;
  });
  for (const group of new Set(chosen.map(({ attemptsId }) => attemptsId))) {
    const rivals = chosen.filter(({ attemptsId }) => group && attemptsId === group);
    if (rivals.length > 1) found.push(`${namesOf(rivals)} are attempts at the same task.`);
  }
  return found;
}

const placeOf = ({ repoPath, baseBranch }: Session) =>
  `${repoName(repoPath)} · ${baseName(baseBranch ?? "")}`;

/** Warn of each branch on which no test would run. One session's preview speaks for its branch. */
async function untestedAmong(chosen: Session[]) {
  const ofBranch = new Map(chosen.map((each) => [`${each.repoPath} ${each.baseBranch}`, each]));
  const warnings = [...ofBranch.values()].map(async (session) => {
    const options = { ...withId(session.id), body: {} };
    const { data } = await api.POST("/api/sessions/{id}/land/preview", options);
    return data && !data.test
      ? `${placeOf(session)} has no test command, so nothing is tested.`
      : [];
  });
  return (await Promise.all(warnings)).flat();
}

/** `chosen` holds the sessions as they were when the dialog opened. Only those snapshots land. */
export function LandBatch({ chosen, onClose }: { chosen: Session[]; onClose(): void }) {
  const [method, setMethod] = useState<Landing["method"]>();
  const [sendBack, setSendBack] = useState(true);
  const untested = useFetched("untested", () => untestedAmong(chosen)).data ?? [];
  const asNow = (session: Session) => sessions.value.get(session.id) ?? session;
  const changed = chosen.filter((session) => asNow(session).snapshot !== session.snapshot);
  const warnings = [
    ...(changed.length > 0
      ? [`The work of ${namesOf(changed)} has changed since you chose it. Cancel, and look again.`]
      : []),
    ...untested,
    ...clashesAmong(chosen),
    ...chosen.flatMap((each) => warningsFor(asNow(each)).map((text) => `${each.name}: ${text}`)),
  ];

  async function land() {
    const heads = Object.fromEntries(chosen.map(({ id, snapshot }) => [id, snapshot ?? ""]));
    const body = { sessionIds: chosen.map(({ id }) => id), heads, method, sendBack };
    await call(api.POST("/api/landings", { body }));
    if (location.pathname !== "/landings") navigate("/landings");
  }

  return (
    <FormDialog
      title={`Land the work of ${count(chosen.length, "agent")}`}
      submitLabel="Land"
      submit={land}
      onClose={onClose}
    >
      <p class="muted">
        Each lands as its own commit, in this order. The work for one branch shares a run of the
        repo's tests. If they fail, Shepherd finds the cause and lands the rest.
      </p>
      <ol class="batch" aria-label="The work to land">
        {chosen.map((session) => {
          const isSame = !changed.includes(session);
          const { name, verification, changeSummary } = isSame ? asNow(session) : session;
          return (
            <li key={session.id}>
              <p class="row">
                <span class="ask clip">{visible(name)}</span>
                <span class="muted clip grow">{visible(placeOf(session))}</span>
                {changeSummary && <Counts {...changeSummary} />}
              </p>
              <p class="marks">
                {isSame && <VerdictMark verification={verification} />}
                <ChangeMarks summary={changeSummary} />
              </p>
            </li>
          );
        })}
      </ol>
      <Warnings texts={warnings} />
      <MethodChoice method={method} onChoose={setMethod} />
      <Check
        label="Send a conflict or a failing test back to its agent, and land the fix"
        checked={sendBack}
        onChange={setSendBack}
      />
    </FormDialog>
  );
}
