import { closest, distance } from 'fastest-levenshtein';

/** `Did you mean "status"? `, or nothing if no candidate is near. Made to be put before a next step. */
export function didYouMean(typed: string, candidates: string[]): string {
  if (candidates.length === 0) return '';
  const nearest = candidates.find((name) => typed.length > 2 && name.startsWith(typed)) ?? closest(typed, candidates);
  const isNear = nearest.startsWith(typed) || distance(typed, nearest) <= Math.max(2, typed.length / 4);
  return isNear ? `Did you mean "${nearest}"? ` : '';
}
