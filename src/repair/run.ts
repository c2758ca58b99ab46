import { setTimeout as sleep } from 'node:timers/promises';
import type { Diagnosis } from '../diagnosis/diagnose.ts';
import type { Workshop } from './workshop.ts';
import type { Writer } from './writer.ts';

/** A repair that the user has agreed to. */
export type Run = Workshop & {
  writer: Writer;
  /** The diagnosis that was previewed. */
  diagnosis: Diagnosis;
  /** How long each stage may wait for its symptoms to end, in milliseconds. */
  timeout: number;
  /** Once it is aborted, no further write starts. */
  signal: AbortSignal;
};

/** Ends early, and quietly, when the run is interrupted. */
export function pause({ signal }: Run, milliseconds: number): Promise<void> {
  return sleep(Math.max(0, milliseconds), undefined, { signal }).catch(() => undefined);
}
