import { useEffect } from "preact/hooks";
import { api, call } from "../api/client";
import { onFrame } from "../state/stream";
import { useFetched } from "../ui/hooks";

export const SCHEDULES_PATH = "/backlog/schedules";

export function useSchedules() {
  const fetched = useFetched("schedules", () => call(api.GET("/api/schedules")));
  useEffect(() => onFrame("schedules:update", fetched.reload), []);
  return fetched;
}
