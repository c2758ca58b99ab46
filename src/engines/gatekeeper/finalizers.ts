import type { Context } from '../../model/check.ts';
import type { KubeObject } from '../../model/object.ts';
import { groupOf } from '../../model/ref.ts';
import type { FinalizerVerdict } from '../../model/tables.ts';
import { CONFIG, CONSTRAINTS, TEMPLATE } from './policies.ts';

/** By API group. Gatekeeper stopped adding these before 3.1, and stopped removing them in 3.15. */
const RETIRED = new Map([
  [TEMPLATE.group, 'constrainttemplate.finalizers.gatekeeper.sh'],
  [CONSTRAINTS, 'finalizers.gatekeeper.sh/constraint'],
  [CONFIG.group, 'finalizers.gatekeeper.sh/config'],
]);

export function retiredFinalizers({ apiVersion, metadata }: KubeObject): string[] {
  return (metadata.finalizers ?? []).filter((name) => name === RETIRED.get(groupOf(apiVersion)));
}

export async function finalizerVerdicts(_context: Context, object: KubeObject): Promise<FinalizerVerdict[]> {
  const reason = 'left by a Gatekeeper older than 3.1; it guards nothing';
  return retiredFinalizers(object).map((name) => ({ name, verdict: 'leftover', reason }));
}
