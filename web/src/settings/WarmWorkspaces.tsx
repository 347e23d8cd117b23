import { useEffect } from "preact/hooks";
import { api, call } from "../api/client";
import { visible } from "../text/visible";
import { useFetched } from "../ui/hooks";
import { Problem, Sentence } from "../ui/parts";

const REFRESH_MS = 3_000;
const STATES = {
  preparing: ["Preparing", "running"],
  ready: ["Ready", "done"],
  failed: ["Failed", "failed"],
  removing: ["Removing", "idle"],
};

/** The repo's workspaces whose set-up has run, or is running, before an agent needs them. */
export function WarmWorkspaces({ repo, isOn }: { repo: string; isOn: boolean }) {
  const { data, problem, reload } = useFetched(repo, async () => {
    // What was typed may be a subfolder, or start with `~`.
    const [{ path }, all] = await Promise.all([
      call(api.GET("/api/repos/branches", { params: { query: { repo } } })),
      call(api.GET("/api/warm-workspaces")),
    ]);
    return all.filter(({ repoPath }) => repoPath === path);
  });
  const isChanging = isOn || Boolean(data?.length);
  useEffect(() => {
    if (!isChanging) return;
    const timer = setInterval(() => document.hidden || reload(), REFRESH_MS);
    return () => clearInterval(timer);
  }, [isChanging]);
  return (
    <div class="stack">
      {isOn && <Problem text={problem} />}
      {isOn && data?.length === 0 && (
        <p class="muted">
          None is prepared. If the repo has a setup command, warming begins when you next start an
          agent.
        </p>
      )}
      <ul class="stack" aria-label="Warm workspaces">
        {data?.map(({ path, baseBranch, commit, sandboxProfile, state, note }) => (
          <li key={path}>
            <p class="row">
              <span class="grow clip">
                {visible(baseBranch)} at <code>{commit.slice(0, 7)}</code>
              </span>
              <span class="muted">{sandboxProfile}</span>
              <span class={`status tone-${STATES[state][1]}`}>{STATES[state][0]}</span>
            </p>
            {note && (
              <p class="muted">
                <Sentence text={note} />
              </p>
            )}
          </li>
        ))}
      </ul>
    </div>
  );
}
