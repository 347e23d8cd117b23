import { BUCKETS, recentActivity, scale } from "../state/activity";
import { age, count } from "../text/format";

const HEIGHT = 16;

export function ActivityGraph({ id }: { id: string }) {
  const counts = recentActivity(id);
  const top = Math.max(8, ...counts);
  const bars = counts.map((n, x) =>
    n ? `M${2 * x + 1} ${HEIGHT}v-${2 + (n / top) * (HEIGHT - 2)}` : "",
  );
  const total = counts.reduce((sum, n) => sum + n);
  const label = `${count(total, "event")} in the last ${age(BUCKETS * scale.value.bucketMs)}`;
  return (
    <svg class="graph" viewBox={`0 0 ${2 * BUCKETS} ${HEIGHT}`} role="img">
      <title>{label}</title>
      <path class="baseline" d={`M0 ${HEIGHT - 0.5}h${2 * BUCKETS}`} />
      <path d={bars.join("")} />
    </svg>
  );
}
