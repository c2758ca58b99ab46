import pLimit from 'p-limit';
import { type Failure, gateOf, parseFailure, withoutUrlPaths } from '../admission/messages.ts';
import type { Context } from '../model/check.ts';
import { seen } from '../model/cluster.ts';
import { collect } from '../model/collections.ts';
import { type Change, wakeOf } from '../model/fix.ts';
import { DAEMON_SET, DEPLOYMENT, EVENT, JOB, type Kind, REPLICA_SET, STATEFUL_SET } from '../model/kinds.ts';
import { controllerOf } from '../model/ref.ts';
import { refusalOf } from './refusals.ts';
import { podFrom, type Workload, wantsPods } from './workloads.ts';

const KINDS: Kind[] = [DEPLOYMENT, DAEMON_SET, STATEFUL_SET, JOB];
export const REFUSED_WORKLOAD_READS = [...KINDS, REPLICA_SET, EVENT];

// The ReplicaSets of Deployments are many, and say nothing that their owners do not.
const STANDS_ALONE = { matchExpressions: [{ key: 'pod-template-hash', operator: 'DoesNotExist' }] };

const MOST_PROBES = 20;

/** A workload that is short of pods because admission refused them. */
export type RefusedWorkload = {
  workload: Workload;
  failure: Failure;
  message: string;
  since?: string;
  /** What a dry run of its pod met just now, if one was sent. */
  probe?: 'refused' | 'admitted';
};

export async function refusedWorkloads(context: Context): Promise<RefusedWorkload[]> {
  const { namespace } = context.options;
  const workloads = await collect(KINDS, async (kind) => seen(await context.cluster.list(kind, { namespace })));
  const replicaSets = seen(await context.optional.list(REPLICA_SET, { namespace, labels: STANDS_ALONE }));
  const short = [...workloads, ...replicaSets.filter((set) => controllerOf(set)?.kind !== 'Deployment')].filter(
    wantsPods,
  );
  if (context.prober && short.length > MOST_PROBES) {
    context.skip(`dry-run pods for ${short.length - MOST_PROBES} more workloads: narrow the run with -n`, false);
  }
  const limit = pLimit(4);
  const probed = new Set(short.slice(0, MOST_PROBES));
  return collect(short, async (workload): Promise<RefusedWorkload[]> => {
    const refusal = await refusalOf(context, workload);
    // A Deployment's condition does not expire, and a dry run, sent as the user, may be refused where its controller is not.
    if (!refusal && workload.kind === 'Deployment') return [];
    const object = podFrom(workload);
    const reply = probed.has(workload)
      ? await limit(() => context.prober?.dryRun({ verb: 'create', object }))
      : undefined;
    const met = reply?.outcome === 'refused' ? parseFailure(reply.message) : undefined;
    if (met && reply?.outcome === 'refused' && met.type !== 'deletion-pending') {
      return [
        { workload, failure: met, message: withoutUrlPaths(reply.message), since: refusal?.since, probe: 'refused' },
      ];
    }
    const failure = refusal && parseFailure(refusal.message);
    if (!refusal || !failure || failure.type === 'deletion-pending') return [];
    // A name that is taken is noticed only after all admission.
    const isAdmitted = reply?.outcome === 'accepted' || (reply?.outcome === 'refused' && reply.code === 409);
    return [{ workload, failure, ...refusal, probe: isAdmitted ? 'admitted' : undefined }];
  });
}

/** Wakes the workloads that any of these webhooks or admission policies refused. */
export async function wakesFor(context: Context, gates: string[]): Promise<Change[]> {
  const refused = await context.derive(refusedWorkloads);
  return refused.filter(({ failure }) => gates.includes(gateOf(failure) ?? '')).map(({ workload }) => wakeOf(workload));
}
