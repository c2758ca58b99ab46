export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const UNITS: Record<string, number> = { ms: 1, s: SECOND, m: MINUTE, h: HOUR, d: DAY };

/** Milliseconds in a duration such as `90s` or `1h30m`; undefined if it is not one. */
export function parseDuration(text: string): number | undefined {
  if (text === '0') return 0;
  if (!/^(\d+(\.\d+)?(ms|[smhd]))+$/.test(text)) return undefined;
  return [...text.matchAll(/([\d.]+)(ms|[smhd])/g)].reduce(
    (total, [, amount, unit = '']) => total + Number(amount) * (UNITS[unit] ?? 0),
    0,
  );
}

/** `45s`, `12m`, `3h`, `9d`. */
export function formatDuration(milliseconds: number): string {
  if (milliseconds >= 2 * DAY) return `${Math.floor(milliseconds / DAY)}d`;
  if (milliseconds >= 2 * HOUR) return `${Math.floor(milliseconds / HOUR)}h`;
  if (milliseconds >= 2 * MINUTE) return `${Math.floor(milliseconds / MINUTE)}m`;
  return `${Math.max(0, Math.floor(milliseconds / SECOND))}s`;
}

/** Milliseconds since `timestamp`. NaN without one, so that every comparison is false. */
export function ageOf(timestamp: string | undefined, now: Date): number {
  return now.getTime() - Date.parse(timestamp ?? '');
}
