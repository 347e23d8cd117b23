import { useEffect } from "preact/hooks";
import { api, call } from "../api/client";
import { onFrame } from "../state/stream";
import { useFetched } from "../ui/hooks";

/** This machine and each node. Empty where there is no cluster, and so nothing to choose. */
export function useHosts() {
  const { data = [], reload } = useFetched("hosts", () => call(api.GET("/api/hosts")));
  useEffect(() => onFrame("hosts:update", reload), []);
  return data.some(({ kind }) => kind === "nomad") ? data : [];
}
