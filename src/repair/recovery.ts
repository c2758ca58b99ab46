// The cheap signs that a symptom has ended.
import type { Connection } from '../model/cluster.ts';
import type { Recovery } from '../model/fix.ts';
import { numberAt } from '../model/json.ts';
import { conditionOf, isDeleting, isReady, type KubeObject } from '../model/object.ts';
import { describe } from '../model/ref.ts';
import { clipped, listed } from '../model/wording.ts';
import { AT_ONCE, refusalReason } from './requests.ts';

/** `awaited` is what has yet to happen, and `why` is a clause on the first of them. */
export type Progress = { awaited: Recovery[]; why?: string };

/** Stops at the first batch that is not there yet, so that a poll costs little however many objects there are. */
export async function progressOf(connection: Connection, awaited: Recovery[]): Promise<Progress> {
  for (let start = 0; start < awaited.length; start += AT_ONCE) {
    const batch = awaited.slice(start, start + AT_ONCE);
    const reasons = await Promise.all(batch.map((recovery) => whyNotYet(connection, recovery)));
    const why = reasons.find(Boolean);
    if (why)
      return { awaited: [...batch.filter((_, index) => reasons[index]), ...awaited.slice(start + AT_ONCE)], why };
  }
  return { awaited: [] };
}

async function whyNotYet(connection: Connection, { until, object }: Recovery): Promise<string | undefined> {
  const read = await connection.refetch(object);
  if (!read.known) return `${describe(object)} cannot be read (${read.reason})`;
  const lack = read.value && (until === 'gone' ? whyStillThere(read.value) : whyNotRunning(read.value));
  return lack && `${describe(object)} ${lack}`;
}

function whyStillThere(object: KubeObject): string | undefined {
  const { finalizers = [] } = object.metadata;
  // Its owner may make a new one under the same name. Whether that one is sound is the diagnosis's to say.
  if (!isDeleting(object)) return undefined;
  return finalizers.length > 0 ? `is still held by ${listed(finalizers, 2)}` : 'is still being deleted';
}

function whyNotRunning(workload: KubeObject): string | undefined {
  const failure = conditionOf(workload, 'ReplicaFailure');
  if (failure?.status === 'True') return `still cannot create pods: ${clipped(refusalReason(failure.message ?? ''))}`;
  const counts = ['readyReplicas', 'numberReady', 'ready', 'succeeded'];
  const runs = isReady(workload) || counts.some((field) => (numberAt(workload, 'status', field) ?? 0) > 0);
  return runs ? undefined : 'has no ready pod';
}
