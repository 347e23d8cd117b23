import { Link } from "wouter-preact";
import { repoSettingsPath } from "../settings/Repos";
import { lacksSetup, useEffectiveConfig } from "../settings/useEffectiveConfig";

/** Points to the set-up of a repo that has none. */
export function SetupHint({ repo }: { repo: string }) {
  if (!lacksSetup(useEffectiveConfig(repo).data)) return null;
  return (
    <p class="muted">
      This repo has no setup or test command.{" "}
      <Link href={`${repoSettingsPath(repo)}&setup=open`}>Set it up</Link>
    </p>
  );
}
