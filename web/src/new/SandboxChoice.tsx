import { api, call } from "../api/client";
import type { SandboxProfile } from "../api/types";
import { repoName } from "../state/sessions";
import { visible } from "../text/visible";
import { useAction, useFetched } from "../ui/hooks";
import { Problem } from "../ui/parts";
import { SANDBOXES } from "./choices";

interface Props {
  repo: string | undefined;
  /** The agent starts from work that may be someone else's. */
  mayBeForeign: boolean;
  canConfine: boolean;
  chosen: string;
  onChoose(profile: string): void;
}

export function SandboxChoice({ repo = "", mayBeForeign, canConfine, chosen, onChoose }: Props) {
  const params = { query: { repo } };
  const config = useFetched(repo, async () =>
    repo ? call(api.GET("/api/repo-config", { params })) : undefined,
  );
  const { run, busy, problem } = useAction();
  const saved = config.data?.sandboxProfile;
  const name = visible(repoName(repo));
  const usual = saved
    ? `${SANDBOXES[saved].label}, as you chose for ${name}.`
    : "What the repo's .shepherd.toml or the server's settings say.";
  const about = mayBeForeign
    ? `${usual} Other people's work gets at least Standard, and a fork's gets Autonomous.`
    : usual;

  const profiles = canConfine ? SANDBOXES : { trusted: SANDBOXES.trusted };

  const save = (sandboxProfile: SandboxProfile | null) =>
    run(async () => {
      await call(api.PATCH("/api/repo-config", { params, body: { sandboxProfile } }));
      config.reload();
    });

  return (
    <fieldset class="radios">
      <legend>Sandbox</legend>
      {Object.entries({ "": { label: "Default", about }, ...profiles }).map(([value, choice]) => (
        <label key={value}>
          <input
            type="radio"
            name="sandbox"
            checked={chosen === value}
            onChange={() => onChoose(value)}
          />
          <span class="radio-name">{choice.label}</span>
          <span class="muted">{choice.about}</span>
        </label>
      ))}
      {mayBeForeign && chosen === "trusted" && (
        <p class="notice">Any hooks and install scripts in this work will run as you.</p>
      )}
      {config.data && chosen && chosen !== saved && (
        <button
          type="button"
          class="link"
          disabled={busy}
          onClick={() => save(chosen as SandboxProfile)}
        >
          Make this the default for {name}
        </button>
      )}
      {saved && (!chosen || chosen === saved) && (
        <button type="button" class="link" disabled={busy} onClick={() => save(null)}>
          Forget the default for {name}
        </button>
      )}
      <Problem text={problem} />
    </fieldset>
  );
}
