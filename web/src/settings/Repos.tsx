import { Link } from "wouter-preact";
import { api, call } from "../api/client";
import { visible } from "../text/visible";
import { useFetched } from "../ui/hooks";

export const repoSettingsPath = (repo: string) => `/settings/repo?${new URLSearchParams({ repo })}`;

export function Repos() {
  const { data = [] } = useFetched("repos", () => call(api.GET("/api/repos")));
  return (
    <section class="stack">
      <h2>Repos</h2>
      <p class="muted">How each one's work is tested, reviewed and landed.</p>
      <div class="row wrap">
        {data.map(({ path, name }) => (
          <Link key={path} href={repoSettingsPath(path)} class="button" title={path}>
            {visible(name)}
          </Link>
        ))}
        <Link href="/settings/repo" class="button quiet">
          Another repo…
        </Link>
      </div>
    </section>
  );
}
