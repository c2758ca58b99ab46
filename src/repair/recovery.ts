// The cheap signs that a symptom has ended.
import type { Connection } from '../model/cluster.ts';
import type { Recovery } from '../model/fix.ts';
import { numberAt } from '../model/json.ts';
import { conditionOf, isDeleting, isReady, type KubeObject } from '../model/object.ts';
import { describe, type Ref } from '../model/ref.ts';
import { listed } from '../model/wording.ts';
import { AT_ONCE } from './requests.ts';

/** `admitted`: a workload that was woken no longer reports that its pods are refused. */
export type Sign = Recovery | { until: 'admitted'; object: Ref };

/** `awaited` is what has yet to happen, and `why` is a clause on the first of them. */
export type Progress = { awaited: Sign[]; why?: string };

/** Stops at the first batch that is not there yet, so that a poll costs little however many objects there are. */
export async function progressOf(connection: Connection, awaited: Sign[]): Promise<Progress> {
  for (let start = 0; start < awaited.length; start += AT_ONCE) {
    const batch = awaited.slice(start, start + AT_ONCE);
    const reasons = await Promise.all(batch.map((sign) => whyNotYet(connection, sign)));
    const why = reasons.find(Boolean);
    if (why)
      return { awaited: [...batch.filter((_, index) => reasons[index]), ...awaited.slice(start + AT_ONCE)], why };
  }
  return { awaited: [] };
}

async function whyNotYet(connection: Connection, { until, object }: Sign): Promise<string | undefined> {
  const read = await connection.refetch(object);
  if (!read.known) return `${describe(object)} cannot be read (${read.reason})`;
  const lack = read.value && { gone: whyStillThere, admitted: whyRefused, running: whyNotRunning }[until](read.value);
  return lack && `${describe(object)} ${lack}`;
}

function whyStillThere(object: KubeObject): string | undefined {
  const { finalizers = [] } = object.metadata;
  // Its owner may make a new one under the same name. Whether that one is sound is the diagnosis's to say.
  if (!isDeleting(object)) return undefined;
  return finalizers.length > 0 ? `is still held by ${listed(finalizers, 2)}` : 'is still being deleted';
}

/** The condition's message is not quoted: it keeps the first refusal, whatever the present one is. */
function whyRefused(workload: KubeObject): string | undefined {
  return conditionOf(workload, 'ReplicaFailure')?.status === 'True' ? 'still cannot create its pods' : undefined;
}

function whyNotRunning(workload: KubeObject): string | undefined {
  const counts = ['readyReplicas', 'numberReady', 'ready', 'succeeded'];
  const runs = isReady(workload) || counts.some((field) => (numberAt(workload, 'status', field) ?? 0) > 0);
  return whyRefused(workload) ?? (runs ? undefined : 'has no ready pod');
}
