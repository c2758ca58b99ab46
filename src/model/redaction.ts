/** Stands in a snapshot for a value, or a part of one, that was left out. */
export const REDACTED = '[redacted]';

/** A redacted value is unknown: it neither equals nor differs from any other. */
export function isRedacted(value: unknown): boolean {
  return typeof value === 'string' && value.includes(REDACTED);
}
