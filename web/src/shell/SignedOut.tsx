import { useState } from "preact/hooks";
import { signIn, signInProblem } from "../state/sign-in";
import { useAction } from "../ui/hooks";
import { Problem } from "../ui/parts";

export function SignedOut() {
  const [code, setCode] = useState("");
  const { run, busy } = useAction();
  return (
    <main class="signed-out">
      <img src="/icon.svg" alt="" width="40" height="40" />
      <h1>Sign in to Shepherd</h1>
      <p class="muted">On the machine that runs Shepherd, use one of these:</p>
      <dl class="steps">
        <dt>
          <code>shepherd open</code>
        </dt>
        <dd>Opens the dashboard there, signed in.</dd>
        <dt>
          <code>shepherd pair</code>
        </dt>
        <dd>Shows a one-time link and its QR code, for a phone or another computer.</dd>
      </dl>
      <form
        class="stack"
        onSubmit={(event) => {
          event.preventDefault();
          void run(() => signIn(code));
        }}
      >
        <label class="field">
          Or paste a link or code
          <input
            required
            autocomplete="off"
            autocapitalize="off"
            value={code}
            onInput={(event) => setCode(event.currentTarget.value)}
          />
        </label>
        <Problem text={signInProblem.value} />
        <button type="submit" class="primary" disabled={busy}>
          Sign in
        </button>
      </form>
    </main>
  );
}
