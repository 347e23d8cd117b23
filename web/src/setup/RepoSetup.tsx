// Offers to set up a repo that has no commands, and says what is left to do once they are written.
import { useState } from "preact/hooks";
import { api, call } from "../api/client";
import { copy } from "../ui/clipboard";
import { focusOnMount, useFetched, useOnReturn } from "../ui/hooks";
import { useListQuery } from "../ui/ListTools";
import { Problem } from "../ui/parts";
import { SetupForm } from "./SetupForm";
import { useTrial } from "./useTrial";

const CONFIG_FILE = ".shepherd.toml";
const INCLUDE_FILE = ".worktreeinclude";

export function RepoSetup({ repo }: { repo: string }) {
  const { params, set } = useListQuery();
  const {
    data: proposal,
    problem,
    reload,
  } = useFetched(repo, () => call(api.GET("/api/repos/setup", { params: { query: { repo } } })));
  useOnReturn(reload);
  const [justWritten, setJustWritten] = useState<string[]>();
  const isOpen = params.has("setup");
  const trials = useTrial(repo, isOpen);
  // This section is shown only while no command is in effect, so written ones are not committed.
  const written = proposal?.written;
  const awaitsCommit = Boolean(
    written?.setup || written?.test || justWritten?.includes(CONFIG_FILE),
  );
  const listsFiles = Boolean(written?.include.length || justWritten?.includes(INCLUDE_FILE));

  async function open() {
    await trials.check(); // Another device may have run a trial since this page was loaded.
    setJustWritten(undefined);
    set("setup", "open");
  }

  function onWritten(files: string[]) {
    setJustWritten(files);
    set("setup", "");
    reload();
  }

  return (
    <section class="stack repo-setup" aria-label="Set-up">
      <h2>Set-up</h2>
      {justWritten && (
        <p role="status" tabIndex={-1} ref={focusOnMount}>
          {justWritten.length
            ? `Wrote ${justWritten.join(" and ")} in your checkout.`
            : "The repo's files already have all of that."}
          {justWritten.includes(INCLUDE_FILE) &&
            " New workspaces get the listed files from now on."}
        </p>
      )}
      {awaitsCommit ? (
        <CommitReminder files={listsFiles ? [CONFIG_FILE, INCLUDE_FILE] : [CONFIG_FILE]} />
      ) : (
        <p class="muted">
          This repo has no setup or test command, so agents start without its dependencies and their
          work lands untested.
        </p>
      )}
      <Problem text={problem} />
      {isOpen && proposal && trials.isLoaded && (
        <SetupForm proposal={proposal} trials={trials} onWritten={onWritten} />
      )}
      {!isOpen && (
        <div class="actions">
          <button type="button" onClick={open}>
            {trials.isRunning
              ? "Show the running trial"
              : awaitsCommit
                ? "Show the set-up"
                : "Set up this repo"}
          </button>
        </div>
      )}
    </section>
  );
}

function CommitReminder({ files }: { files: string[] }) {
  const names = files.join(" ");
  const command = `git add ${names} && git commit ${names}`;
  return (
    <>
      <p class="notice">
        The commands in your checkout's {CONFIG_FILE} apply once you commit them on the branch that
        agents start from. Run this at the repo's root:
      </p>
      <div class="row">
        <div class="code grow">
          <pre>{command}</pre>
        </div>
        <button type="button" onClick={() => copy(command)}>
          Copy
        </button>
      </div>
    </>
  );
}
