import pLimit from 'p-limit';
import { type Failure, gateOf, parseFailure } from '../admission/messages.ts';
import type { Context } from '../model/check.ts';
import { seen } from '../model/cluster.ts';
import { collect } from '../model/collections.ts';
import { type Change, wakeOf } from '../model/fix.ts';
import { DAEMON_SET, DEPLOYMENT, EVENT, JOB, type Kind, STATEFUL_SET } from '../model/kinds.ts';
import { refusalOf } from './refusals.ts';
import { podFrom, type Workload, wantsPods } from './workloads.ts';

const KINDS: Kind[] = [DEPLOYMENT, DAEMON_SET, STATEFUL_SET, JOB];
export const REFUSED_WORKLOAD_READS = [...KINDS, EVENT];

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
  const short = workloads.filter(wantsPods);
  if (context.prober && short.length > MOST_PROBES) {
    context.skip(`dry-run pods for ${short.length - MOST_PROBES} more workloads: narrow the run with -n`, false);
  }
  const limit = pLimit(4);
  const probed = new Set(short.slice(0, MOST_PROBES));
  return collect(short, async (workload): Promise<RefusedWorkload[]> => {
    const refusal = await refusalOf(context, workload);
    const pod = podFrom(workload);
    // Its owner's uid is not the real one, and a server may check that.
    const object = { ...pod, metadata: { ...pod.metadata, ownerReferences: undefined } };
    const reply = probed.has(workload)
      ? await limit(() => context.prober?.dryRun({ verb: 'create', object }))
      : undefined;
    const met = reply?.outcome === 'refused' ? parseFailure(reply.message) : undefined;
    if (met && reply?.outcome === 'refused' && met.type !== 'deletion-pending') {
      return [{ workload, failure: met, message: reply.message, since: refusal?.since, probe: 'refused' }];
    }
    const failure = refusal && parseFailure(refusal.message);
    if (!refusal || !failure || failure.type === 'deletion-pending') return [];
    return [{ workload, failure, ...refusal, probe: reply?.outcome === 'accepted' ? 'admitted' : undefined }];
  });
}

/** Wakes the workloads that any of these webhooks or admission policies refused. */
export async function wakesFor(context: Context, gates: string[]): Promise<Change[]> {
  const refused = await context.derive(refusedWorkloads);
  return refused.filter(({ failure }) => gates.includes(gateOf(failure) ?? '')).map(({ workload }) => wakeOf(workload));
}
