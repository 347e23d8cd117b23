import { api, call } from "../api/client";
import { useDebounced, useFetched, useOnReturn } from "../ui/hooks";
import { Warnings } from "../ui/parts";

interface Props {
  repo: string;
  base: string;
  withChanges: boolean;
}

/** What the user would not expect of an agent that starts from this repo and branch now. */
export function StartWarnings({ repo, base, withChanges }: Props) {
  const key = JSON.stringify([repo, base, withChanges]);
  const isSettled = useDebounced(key, 250) === key;
  // An error is not shown. The name may be half typed, and a start reports the same error.
  const { data = [], reload } = useFetched(`${key} ${isSettled}`, async () => {
    const query = { repo, base: base || undefined, withChanges: withChanges || undefined };
    return repo && isSettled ? call(api.GET("/api/repos/warnings", { params: { query } })) : [];
  });
  useOnReturn(reload);
  return <Warnings texts={data} />;
}
