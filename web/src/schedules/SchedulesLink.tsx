import { CalendarClock } from "lucide-preact";
import { Link } from "wouter-preact";
import { moment } from "../text/format";
import { SCHEDULES_PATH, useSchedules } from "./useSchedules";

export function SchedulesLink() {
  const schedules = useSchedules().data ?? [];
  const times = schedules.flatMap(({ nextRunAt }) => nextRunAt ?? []);
  const failed = schedules.filter(({ lastRun }) => lastRun?.outcome === "failed").length;
  return (
    <p class="row wrap schedules-link">
      <Link href={SCHEDULES_PATH} class="button">
        <CalendarClock /> Schedules
      </Link>
      {times.length > 0 && <span class="muted">Next run: {moment(Math.min(...times))}</span>}
      {failed > 0 && <span class="tone-failed">{failed} failed</span>}
    </p>
  );
}
