import { Link } from "wouter-preact";
import { KeyHint } from "../keys/Keys";

export function FirstStep() {
  return (
    <div class="page first-step">
      <h1>Start your first agent</h1>
      <p class="muted">
        Give it a repo and a task. It works on a branch of its own, and shows up here whenever it
        needs you.
      </p>
      <Link href="/new" class="button primary">
        New agent <KeyHint keys="n" />
      </Link>
      <dl class="steps">
        <dt>
          <code>shepherd new "Fix the flaky test"</code>
        </dt>
        <dd>The same from a terminal, inside a repo.</dd>
        <dt>
          <code>shepherd demo</code>
        </dt>
        <dd>A tour with scripted agents, which needs no account.</dd>
      </dl>
    </div>
  );
}
