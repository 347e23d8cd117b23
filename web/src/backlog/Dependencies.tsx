// Lines in the list's margin, from each task to those that wait for it.
import type { Task } from "../api/types";

export const ROW_PX = 54;
const LANE_PX = 9;
const MAX_LANES = 5;
const ICON_X = 14; // The middle of a row's icon, from the row's left edge.
const ICON_RADIUS = 9;

interface Line {
  from: number;
  to: number;
  lane: number;
  met: boolean;
}

/** Neighbours are joined directly, in lane 0. Longer lines from one task share a lane of their own. */
export function linesBetween(tasks: Task[]): Line[] {
  const rowOf = new Map(tasks.map(({ id }, row) => [id, row]));
  const waiters = tasks.map((): number[] => []);
  tasks.forEach(({ after }, row) => {
    for (const id of after) waiters[rowOf.get(id) ?? -1]?.push(row);
  });
  const taken: { lane: number; top: number; bottom: number }[] = [];
  return waiters.flatMap((rows, from) => {
    const far = rows.filter((to) => to !== from + 1);
    const [top, bottom] = [Math.min(from, ...far), Math.max(from, ...far)];
    const crossed = taken.filter((span) => span.top < bottom && top < span.bottom);
    let lane = 1;
    while (lane < MAX_LANES && crossed.some((span) => span.lane === lane)) lane += 1;
    if (far.length) taken.push({ lane, top, bottom });
    const met = tasks[from]?.state === "done";
    return rows.map((to) => ({ from, to, met, lane: to === from + 1 ? 0 : lane }));
  });
}

export const marginPx = (lines: Line[]) =>
  LANE_PX * lines.reduce((most, { lane }) => Math.max(most, lane), 0);

function pathOf({ from, to, lane }: Line): string {
  const [start, end] = [(from + 0.5) * ROW_PX, (to + 0.5) * ROW_PX];
  if (lane === 0)
    return `M${ICON_X} ${start + ICON_RADIUS}V${end - ICON_RADIUS - 1}m-3 -4l3 4l3 -4`;
  const [edge, x, turn] = [ICON_X - ICON_RADIUS, 3 - lane * LANE_PX, Math.sign(to - from) * 6];
  // A line leaves below an icon's middle and arrives above it, so the two never run together.
  const [leave, arrive] = [start + 5, end - 4];
  const along = `H${x + 6}q-6 0 -6 ${turn}V${arrive - turn}q0 ${turn} 6 ${turn}`;
  return `M${edge} ${leave}${along}H${edge}m-4 -3l4 3l-4 3`;
}

/** This is decorative, because each row also names its dependencies in text. */
export function Dependencies({ lines, litRow }: { lines: Line[]; litRow: number }) {
  return (
    <svg class="dependencies" aria-hidden="true">
      {lines.map((line) => (
        <path
          key={`${line.from}-${line.to}`}
          d={pathOf(line)}
          class={[line.from, line.to].includes(litRow) ? "lit" : line.met ? "met" : undefined}
        />
      ))}
    </svg>
  );
}
