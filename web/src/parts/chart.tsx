const WIDTH = 600;
const HEIGHT = 100;
const SPAN_MS = 120_000;

export interface Point {
  time: number;
  /** Of the chart's top, from 0 to 1. */
  share: number;
}

interface Props {
  title: string;
  reading?: string;
  top: string;
  points: Point[];
}

/** The last two minutes of one figure. */
export function Chart({ title, reading, top, points }: Props) {
  const end = points.at(-1)?.time ?? 0;
  const places = points.map(({ time, share }) => [
    WIDTH * (1 - (end - time) / SPAN_MS),
    HEIGHT * (1 - Math.min(Math.max(share, 0), 1)),
  ]);
  const line = places.join(" ");
  return (
    <figure class="card chart" aria-label={title}>
      <figcaption>
        <h2>{title}</h2>
        <strong>{reading ?? "…"}</strong> <span class="muted">of {top}</span>
      </figcaption>
      <svg viewBox={`0 -2 ${WIDTH} ${HEIGHT + 4}`} preserveAspectRatio="none" aria-hidden="true">
        <path class="grid" d={[0, HEIGHT / 2, HEIGHT].map((y) => `M0 ${y}H${WIDTH}`).join("")} />
        {places[0] && <polygon points={`${places[0][0]},${HEIGHT} ${line} ${WIDTH},${HEIGHT}`} />}
        <polyline points={line} />
      </svg>
      <div class="axis muted">
        <span>2 minutes ago</span>
        <span>now</span>
      </div>
    </figure>
  );
}
