import { useState } from "preact/hooks";
import type { Attempt } from "../api/types";
import { visible } from "../text/visible";
import { RunDialog, type ShownRun } from "../verification/RunOutput";
import { OUTCOMES } from "../verification/Runs";

/** A number here would be taken for a rank. */
const letterOf = (number: number) => String.fromCharCode(64 + number);

/** A grid with a row for each attempt's code, and a column for each attempt's tests. */
export function CrossTests({ attempts }: { attempts: Attempt[] }) {
  const [shown, setShown] = useState<ShownRun>();
  const resultOf = (code: Attempt, tests: Attempt) =>
    code.crossTests.find(({ testsOf }) => testsOf === tests.sessionId);
  const rows = attempts.filter(({ crossTests }) => crossTests.length > 0);
  const columns = attempts.filter((tests) => rows.some((code) => resultOf(code, tests)));
  if (rows.length === 0) return null;

  function cell(code: Attempt, tests: Attempt) {
    const result = resultOf(code, tests);
    if (!result) return <span class="muted">Not run</span>;
    const { label, tone, Icon } = OUTCOMES[result.outcome];
    const title = visible(`The tests of ${tests.name} on the code of ${code.name}`);
    return (
      <button
        type="button"
        class={`quiet tone-${tone}`}
        aria-label={`${title}: ${label}`}
        onClick={() => setShown({ id: result.runId, title })}
      >
        <Icon />
        <span class="desk-only">{label}</span>
      </button>
    );
  }

  return (
    <section class="stack" aria-labelledby="cross-tests">
      <h2 id="cross-tests">Whose tests pass on whose code</h2>
      <p class="muted">
        The ranking is a vote, and a majority can be wrong. Choose a result to see its output.
      </p>
      <div class="cross-tests">
        <table>
          <thead>
            <tr>
              <th scope="col">Code of</th>
              {columns.map(({ sessionId, name, number }) => (
                <th key={sessionId} scope="col" title={visible(name)}>
                  Tests of {letterOf(number)}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((code) => (
              <tr key={code.sessionId}>
                <th scope="row">
                  <span class="row">
                    <span class="tag">{letterOf(code.number)}</span>
                    <span class="clip">{visible(code.name)}</span>
                  </span>
                </th>
                {columns.map((tests) => (
                  <td key={tests.sessionId}>{cell(code, tests)}</td>
                ))}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {shown && <RunDialog run={shown} onClose={() => setShown(undefined)} />}
    </section>
  );
}
