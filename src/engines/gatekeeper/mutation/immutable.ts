import { podFieldMutability } from '../../../admission/pod-updates.ts';
import { isRecord, listAt, stringAt } from '../../../model/json.ts';
import type { KubeObject } from '../../../model/object.ts';
import { pathOf } from './location.ts';
import { type Sameness, sameOnceStored, worstOf } from './sameness.ts';
import { effectOf, type Mutator, prunes, type Write, writesOf } from './writes.ts';

/** One mutator often lists Pod beside other kinds. The server drops their fields from a pod. */
const POD_FIELDS = new Set(
  `affinity automountServiceAccountToken containers dnsConfig dnsPolicy enableServiceLinks ephemeralContainers
  hostAliases hostIPC hostname hostnameOverride hostNetwork hostPID hostUsers imagePullSecrets initContainers nodeName
  nodeSelector os overhead preemptionPolicy priority priorityClassName readinessGates resourceClaims resources
  restartPolicy runtimeClassName schedulerName schedulingGates securityContext serviceAccountName setHostnameAsFQDN
  shareProcessNamespace subdomain terminationGracePeriodSeconds tolerations topologySpreadConstraints volumes`.split(
    /\s+/,
  ),
);

const IMMUTABLE_IN_JOB =
  /^(template|selector|completions|completionMode|podFailurePolicy|successPolicy|backoffLimitPerIndex|managedBy)$/;

/** Whether the mutator can ever make the API server refuse an update of this kind. */
export function canFreeze(mutator: Mutator, kind: string): boolean {
  const path = pathOf(mutator.steps);
  const [root, field = ''] = path;
  if (root !== 'spec') return false;
  if (kind === 'Job') return IMMUTABLE_IN_JOB.test(String(field));
  if (!POD_FIELDS.has(String(field))) return false;
  switch (podFieldMutability(path)) {
    case 'if-appended':
      return mutator.object.kind === 'ModifySet' ? prunes(mutator) : !onlyAdds(mutator);
    case 'if-removed':
      return !prunes(mutator);
    case 'immutable':
      return true;
    case 'mutable':
      return false;
  }
}

/** It writes only where an element of the list is missing. */
function onlyAdds({ tests }: Mutator): boolean {
  return [1, 2].some((depth) => tests.get(depth) === false);
}

/** `different` means that an update which changes nothing else would be refused. */
export function freezes(mutator: Mutator, object: KubeObject): Sameness {
  const isToleration = object.kind === 'Pod' && pathOf(mutator.steps)[1] === 'tolerations';
  const writes = writesOf(mutator, object);
  return worstOf(writes.map((write) => (isToleration ? effectOnTolerations(mutator, object, write) : effectOf(write))));
}

/** Admission puts these back after a webhook has removed them. */
const RESTORED = /^node\.kubernetes\.io\/(not-ready|unreachable)$/;

function effectOnTolerations({ steps }: Mutator, pod: KubeObject, write: Write): Sameness {
  const [, , element] = steps;
  if (element) {
    const isNew =
      'key' in element &&
      element.value !== undefined &&
      !listAt(pod, 'spec', 'tolerations').some((item) => stringAt(item, element.key) === element.value);
    return isNew ? 'same' : effectOf({ ...write, before: timeless(write.before), after: timeless(write.after) });
  }
  if (!Array.isArray(write.after)) return 'unknown';
  const kept = write.after.map(timeless);
  const isLost = (item: unknown): boolean =>
    !RESTORED.test(stringAt(item, 'key') ?? '') &&
    !kept.some((other) => sameOnceStored(timeless(item), other, 'tolerations') === 'same');
  return listAt(write.before).some(isLost) ? 'different' : 'same';
}

function timeless(toleration: unknown): unknown {
  return isRecord(toleration) ? { ...toleration, tolerationSeconds: undefined } : toleration;
}
