import type { Context } from '../../model/check.ts';
import type { KubeObject } from '../../model/object.ts';
import { groupOf } from '../../model/ref.ts';
import type { FinalizerVerdict } from '../../model/tables.ts';
import { controllerState } from './controller.ts';
import { GROUP } from './policies.ts';

/** The short spelling is from before release 1.14. */
const FINALIZERS = ['kubewarden.io/finalizer', 'kubewarden'];

const VERDICTS = { gone: 'controller-gone', down: 'controller-down', running: 'waiting', unknown: 'unknown' };

export function ownFinalizers({ apiVersion, metadata }: KubeObject): string[] {
  return groupOf(apiVersion) === GROUP ? (metadata.finalizers ?? []).filter((name) => FINALIZERS.includes(name)) : [];
}

export async function finalizerVerdicts(context: Context, object: KubeObject): Promise<FinalizerVerdict[]> {
  const names = ownFinalizers(object);
  if (names.length === 0) return [];
  const { state, reason } = await context.derive(controllerState);
  return names.map((name) => ({
    name,
    verdict: VERDICTS[state],
    reason: `${reason}; removing it by hand can orphan a webhook`,
  }));
}
