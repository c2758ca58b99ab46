// What no single gate's verdict tells.
import { REQUEST_DEADLINE } from '../admission/waiting.ts';
import type { AdmissionRequest } from '../model/admission.ts';
import type { Read } from '../model/cluster.ts';
import { unique } from '../model/collections.ts';
import type { Namespace } from '../model/kinds.ts';
import { isDeleting } from '../model/object.ts';
import type { Gate } from '../model/trace.ts';
import { listed } from '../model/wording.ts';

function names(gates: Gate[]): string {
  return listed(unique(gates.map(({ name }) => name)), 2);
}

/** Whether the gate may change the object. */
export function mayMutate({ type, verdict, backendDown }: Gate): boolean {
  return type.startsWith('mutating') && verdict !== 'skipped' && !backendDown;
}

export function mutationNotes(gates: Gate[]): string[] {
  const mutators = gates.filter(mayMutate);
  const swayed = gates.filter(({ dependsOnMutation }) => dependsOnMutation);
  const lastSwayed = gates.findLastIndex(({ dependsOnMutation }) => dependsOnMutation);
  const swaying = mutators.filter((gate) => gates.indexOf(gate) < lastSwayed);
  const earlier = mutators
    .slice(0, -1)
    .filter(({ type, verdict }) => type === 'mutating-webhook' && verdict === 'called');
  const once = earlier.filter(({ reinvocationPolicy }) => reinvocationPolicy !== 'IfNeeded');
  const again = earlier.filter((gate) => !once.includes(gate));
  const later = mutators.slice(mutators.findIndex((gate) => once.includes(gate)) + 1);
  const isEnforced = gates.some(({ type, verdict }) => type === 'pod-security' && verdict === 'called');
  return [
    swayed.length > 0 &&
      `Each gate sees the object as mutated so far. A change by ${names(swaying)} could alter the verdict on ${names(swayed)}.`,
    once.length > 0 &&
      `${names(once)} ${once.length === 1 ? 'is' : 'are'} called only once (reinvocationPolicy: Never), and will not see what is added later by ${names(later)}.`,
    again.length > 0 && `${names(again)} will be called again if a later webhook changes the object.`,
    isEnforced && mutators.length > 0 && `Pod Security also judges whatever is added by ${names(mutators)}.`,
  ].filter((note) => note !== false);
}

export function waitNotes(seconds: number): string[] {
  if (seconds <= REQUEST_DEADLINE) return [];
  return [
    `The API server gives up after ${REQUEST_DEADLINE}s, and the request then fails even under failurePolicy: Ignore.`,
  ];
}

export function requestNotes(request: AdmissionRequest, home: Read<Namespace | undefined> | undefined): string[] {
  const { operation, resource, subresource, namespace, requester } = request;
  const createsContent = resource.namespaced && operation === 'CREATE' && !subresource;
  const state = home?.known && (home.value ? isDeleting(home.value) && 'is being deleted' : 'does not exist');
  const lacksGroup = requester?.user.startsWith('system:node:') && !requester.groups.includes('system:nodes');
  return [
    createsContent && state && `Namespace ${namespace} ${state}, so the request is refused before any of these gates.`,
    lacksGroup && 'A real kubelet is in a group that this requester lacks: add --requester-group system:nodes.',
  ].filter((note) => typeof note === 'string');
}
