import { api, call } from "../api/client";
import type { Schemas } from "../api/types";
import { useFetched, useOnReturn } from "../ui/hooks";

export type EffectiveValue = Schemas["EffectiveValue"];
export type EffectiveConfig = Partial<Record<keyof Schemas["RepoConfig"], EffectiveValue>>;

const camelCase = (key: string) => key.replace(/_(.)/g, (_, letter) => letter.toUpperCase());

/** Each of a repo's settings, with the value that applies on its current branch and its source. */
export function useEffectiveConfig(repo: string) {
  const fetched = useFetched(repo, async (): Promise<EffectiveConfig | undefined> => {
    if (!repo) return undefined;
    const rows = await call(api.GET("/api/repo-config/effective", { params: { query: { repo } } }));
    return Object.fromEntries(rows.map((row) => [camelCase(row.key), row]));
  });
  useOnReturn(fetched.reload);
  return fetched;
}

export const lacksSetup = (config: EffectiveConfig | undefined) =>
  config?.setup?.source === "default" && config.test?.source === "default";
