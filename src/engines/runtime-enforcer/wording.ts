import type { KubeObject } from '../../model/object.ts';
import { describe } from '../../model/ref.ts';
import { counted } from '../../model/wording.ts';

/** `WorkloadPolicy shop/cart`, or `3 WorkloadPolicies`. */
export function policiesNamed(policies: KubeObject[]): string {
  const [only, second] = policies;
  return only && !second ? describe(only) : counted(policies.length, 'WorkloadPolicy');
}
