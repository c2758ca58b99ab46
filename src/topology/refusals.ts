import type { Context } from '../model/check.ts';
import { seen } from '../model/cluster.ts';
import { sortBy } from '../model/collections.ts';
import { EVENT, type Event } from '../model/kinds.ts';
import { conditionOf } from '../model/object.ts';
import { ageOf, MINUTE } from '../model/time.ts';
import { type Workload, wantsPods } from './workloads.ts';

/** What the API server told a controller that tried to create a pod. */
export type Refusal = { message: string; since?: string };

// A controller that is still refused tries again within 1000 s, and each try renews the event.
const EVENT_LIFETIME = 20 * MINUTE;

function lastSeen(event: Event): string {
  return (
    event.series?.lastObservedTime ?? event.lastTimestamp ?? event.eventTime ?? event.metadata.creationTimestamp ?? ''
  );
}

/** Undefined unless the workload is short of pods now and its latest attempt was refused. */
export async function refusalOf(context: Context, workload: Workload): Promise<Refusal | undefined> {
  if (!wantsPods(workload)) return undefined;
  if (workload.kind === 'Deployment' || workload.kind === 'ReplicaSet') {
    const failure = conditionOf(workload, 'ReplicaFailure');
    if (failure?.status !== 'True' || failure.reason !== 'FailedCreate') return undefined;
    return { message: failure.message ?? '', since: failure.since };
  }

  // The other kinds leave only events.
  const { namespace, name, uid } = workload.metadata;
  const events = seen(
    await context.cluster.list(EVENT, { namespace, fields: { 'involvedObject.kind': workload.kind } }),
  );
  const attempts = events.filter(
    ({ involvedObject: about, reason = '' }) =>
      about.name === name && (!about.uid || !uid || about.uid === uid) && /^(Failed|Successful)Create$/.test(reason),
  );
  // Times are whole seconds, so a refusal wins a tie with a success.
  const latest = sortBy(attempts, (event) => `${lastSeen(event).slice(0, 19)} ${event.reason === 'FailedCreate'}`).at(
    -1,
  );
  if (latest?.reason !== 'FailedCreate' || ageOf(lastSeen(latest), context.cluster.now) > EVENT_LIFETIME)
    return undefined;
  return { message: latest.message ?? '', since: latest.firstTimestamp ?? lastSeen(latest) };
}
