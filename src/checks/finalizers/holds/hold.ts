import type { KubeObject } from '../../../model/object.ts';
import type { FinalizerVerdict } from '../../../model/tables.ts';
import type { Controller } from '../controllers/search.ts';
import type { Gate, Refusal } from './gates.ts';

/** Waits for other objects to go: a namespace's contents, an owner's dependents, a claim's pods. */
export type Contents = {
  /** Those that are stuck themselves. */
  stuck: KubeObject[];
  /** Those that nobody has managed to delete. */
  spared: KubeObject[];
  /** API groups that cannot be listed. */
  apis: string[];
  /** What the deletes that are still to come must pass. */
  gates: Gate[];
  refusal?: Refusal;
};

/** One thing that a deletion waits for: usually a finalizer, but for a pod also its kubelet. */
export type Hold = FinalizerVerdict &
  (
    | { type: 'engine' | 'rightful' | 'unknown' }
    | { type: 'refused'; refusal: Refusal }
    | { type: 'kubelet'; node: string; gates: Gate[] }
    | { type: 'controller'; controller: Controller; gates: Gate[] }
    | ({ type: 'contents' } & Contents)
  );

export type StuckDeletion = { object: KubeObject; holds: Hold[] };

export type Held<Type extends Hold['type']> = { object: KubeObject; hold: Hold & { type: Type } };

export function heldBy<Type extends Hold['type']>(deletions: StuckDeletion[], type: Type): Held<Type>[] {
  return deletions.flatMap(({ object, holds }) =>
    holds.filter((hold): hold is Hold & { type: Type } => hold.type === type).map((hold) => ({ object, hold })),
  );
}

export function rightful(name: string, reason: string, verdict: 'waiting' | 'in-use' = 'waiting'): Hold {
  return { type: 'rightful', name, verdict, reason };
}

export function unknownHold(name: string, reason: string): Hold {
  return { type: 'unknown', name, verdict: 'unknown', reason };
}

export function refusedHold(name: string, refusal: Refusal): Hold {
  return { type: 'refused', name, verdict: 'refused', reason: refusal.reason, refusal };
}
