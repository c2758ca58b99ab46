import { counted, listed } from '../model/wording.ts';

/** `node a`, or `5 nodes (a, b, c, +2)`. */
export function some(noun: string, names: readonly string[]): string {
  return names.length === 1 ? `${noun} ${names[0]}` : `${counted(names.length, noun)} (${listed(names)})`;
}
