import type { Context } from '../../model/check.ts';
import { collect, groupBy } from '../../model/collections.ts';
import type { KubeObject } from '../../model/object.ts';
import { groupOf, refKey, refOf } from '../../model/ref.ts';
import type { FinalizerVerdict } from '../../model/tables.ts';
import { isOperatorFinalizer } from './finalizer-names.ts';
import type { Holds, Judgement } from './hold.ts';
import { BINDING, GROUP, PROFILE_KINDS, RECORDING } from './kinds.ts';
import { lockHolds } from './lock-holds.ts';
import { orphanHolds, stuckHolds } from './profile-holds.ts';

const KINDS = [...PROFILE_KINDS, BINDING, RECORDING].map(({ kind }) => kind);

const UNREAD: Judgement = { verdict: 'unknown', reason: 'the object could not be read in full' };

async function holdsByObject(context: Context): Promise<Map<string, Holds>> {
  const holds = await collect([orphanHolds, stuckHolds, lockHolds], (analysis) => context.derive(analysis));
  return groupBy(holds, ({ object }) => refKey(refOf(object)));
}

export async function finalizerVerdicts(context: Context, object: KubeObject): Promise<FinalizerVerdict[]> {
  // Other products end finalizers in `-deleted` too.
  if (groupOf(object.apiVersion) !== GROUP || !KINDS.includes(object.kind)) return [];
  const holds = (await context.derive(holdsByObject)).get(refKey(refOf(object))) ?? [];
  const judgements = new Map(holds.flatMap((hold) => hold.finalizers.map((name) => [name, hold] as const)));
  return (object.metadata.finalizers ?? []).filter(isOperatorFinalizer).map((name) => {
    const { verdict, reason } = judgements.get(name) ?? UNREAD;
    return { name, verdict, reason };
  });
}
