import type { CallFault } from '../../admission/messages.ts';
import type { Check, Context } from '../../model/check.ts';
import { collect, groupBy, unique } from '../../model/collections.ts';
import { type Draft, type Evidence, evidence } from '../../model/finding.ts';
import { type Fix, manualFix } from '../../model/fix.ts';
import { NETWORK_POLICY } from '../../model/kinds.ts';
import { describe } from '../../model/ref.ts';
import { clipped, listed } from '../../model/wording.ts';
import { BACKEND_READS, type Backend } from '../../topology/backend.ts';
import { REFUSED_WORKLOAD_READS } from '../../topology/refused-workloads.ts';
import { WEBHOOK_READS } from '../../topology/webhooks.ts';
import { callEvidence, harmOf, type WebhookGroup, webhookEvidence, webhookGroups } from './groups.ts';
import { networkPolicyObstacle, type Obstacle, proxyObstacle } from './network-path.ts';
import { answeredProbe, type Observation, observationsOf } from './observations.ts';

const FAULTS: CallFault[] = ['timeout', 'unreachable', 'bad-answer'];

export const webhookUnreachable: Check = {
  name: 'webhook-unreachable',
  fault: 'A webhook is served, and the API server cannot reach it.',
  areas: ['webhooks'],
  reads: [...WEBHOOK_READS, ...BACKEND_READS, ...REFUSED_WORKLOAD_READS, NETWORK_POLICY],
  explains: ['backend', 'gate'],
  async run(context) {
    const groups = (await context.derive(webhookGroups)).filter(({ backend }) => backend?.health !== 'down');
    if (groups.length > 0 && !context.prober && context.cluster.origin === 'live') {
      context.skip('whether webhooks really answer: add --probe', false);
    }
    const cases = await collect(groups, async (group) => {
      const observations = (await observationsOf(context, group)).filter(({ failure }) =>
        FAULTS.includes(failure.fault),
      );
      const { backend } = group;
      const isSuspect = backend?.health === 'up' && !(await answeredProbe(context, group));
      const proxy = isSuspect ? await proxyObstacle(context, backend) : undefined;
      const obstacle = proxy ?? (isSuspect ? await networkPolicyObstacle(context, backend) : undefined);
      return observations.length > 0 || obstacle
        ? [{ isProxied: Boolean(proxy), draft: await report(context, group, observations, obstacle) }]
        : [];
    });
    // One proxy stands before every server, and is one fault.
    return Array.from(groupBy(cases, ({ isProxied, draft }) => isProxied || draft).values(), ([first, ...others]) =>
      first.isProxied
        ? merged(
            first.draft,
            others.map(({ draft }) => draft),
          )
        : first.draft,
    );
  },
};

function merged(first: Draft, others: Draft[]): Draft {
  const all = [first, ...others];
  const worst = all.find(({ severity }) => severity === 'critical') ?? first;
  return {
    ...worst,
    identity: 'proxy',
    affected: all.flatMap(({ subject, affected }) => [subject, ...affected]),
    reaches: (namespace) => all.some((draft) => draft.reaches?.(namespace)),
    explains: all.flatMap(({ explains = [] }) => explains),
  };
}

async function report(
  context: Context,
  group: WebhookGroup,
  observations: Observation[],
  obstacle?: Obstacle,
): Promise<Draft> {
  const [observation] = observations;
  const failing = unique(observations.map(({ webhook }) => webhook));
  // A bad answer concerns one path of the server; a blocked network, all of them.
  const isBadAnswer = observation?.failure.fault === 'bad-answer';
  const webhooks: WebhookGroup['webhooks'] =
    observation && isBadAnswer ? [observation.webhook, ...failing.slice(1)] : group.webhooks;
  const { effect, ...harm } = await harmOf(context, group, webhooks);
  const { backend } = group;
  const path = obstacle ?? (isBadAnswer ? badAnswer(group) : blockedPath(context, group, observation));
  const served =
    backend?.health === 'up'
      ? [evidence(backend.ref, `which has ${backend.reason}, on pod port ${listed(backend.podPorts.map(String))}`)]
      : [];
  const chain: (Evidence | undefined)[] = [
    path.evidence,
    observation && webhookEvidence(observation.webhook, clipped(observation.note, 300)),
  ];
  const headline = isBadAnswer
    ? `Calls to webhook server ${group.name} fail`
    : `The API server cannot reach webhook server ${group.name}`;
  return {
    ...harm,
    // The network plugin may not enforce the policy, so objects alone prove nothing.
    ...(observation
      ? {}
      : {
          severity: harm.severity === 'info' ? 'info' : 'warning',
          impact: harm.impact && `if so, ${harm.impact}`,
          explains: [],
        }),
    confidence: observation?.confirmed ? 'confirmed' : 'likely',
    summary: observation
      ? `${headline}: ${effect}`
      : `The API server may be shut out from webhook server ${group.name}`,
    cause: `${path.cause}${observation?.confirmed || context.prober ? '' : ' --probe tests whether calls fail now.'}`,
    since: observation?.since,
    evidence: [callEvidence(group, webhooks), ...served, ...chain.filter((link) => link !== undefined)],
    fixes: [path.fix],
  };
}

type Explanation = { cause: string; evidence?: Evidence; fix: Fix };

function logsOf(backend: Backend | undefined): string[][] {
  const [pod] = backend?.pods ?? [];
  return pod ? [['logs', `pod/${pod.metadata.name}`, '-n', pod.metadata.namespace ?? '', '--tail=50']] : [];
}

function badAnswer({ backend }: WebhookGroup): Explanation {
  return {
    cause:
      'The call fails without a verdict: the path is one that the server does not serve, the server returns an error, or TLS fails.',
    fix: manualFix(
      "Compare the webhook's path with what the server serves, and look for errors in its log. --read-secrets checks its certificate.",
      { steps: logsOf(backend) },
    ),
  };
}

function blockedPath(context: Context, { backend, key }: WebhookGroup, observation?: Observation): Explanation {
  const [port] = backend?.podPorts ?? [];
  if (!backend || port === undefined) {
    return {
      cause: `Calls from the control plane to ${key} get no answer.`,
      fix: manualFix(`Check that ${key} is up, and that the control plane may reach it.`),
    };
  }
  const detail = observation?.failure.detail ?? '';
  if (detail.includes('Address is not allowed')) {
    const fix = manualFix(
      'Run the server with hostNetwork: true and dnsPolicy: ClusterFirstWithHostNet, on a free port other than 10250.',
    );
    return { cause: 'The managed control plane has no route to pods on an overlay network.', fix };
  }
  const declared = unique(
    backend.pods
      .flatMap(({ spec }) => spec?.containers ?? [])
      .flatMap(({ ports = [] }) => ports.map(({ containerPort }) => containerPort)),
  );
  if (declared.length > 0 && !declared.includes(port)) {
    return {
      cause: `The Service sends calls to port ${port}, which is probably not where the server listens.`,
      evidence: evidence(
        backend.ref,
        `its pods declare port ${listed(declared.map(String))}, not ${port}`,
        'spec.ports',
      ),
      fix: manualFix(`Set the targetPort of ${describe(backend.ref)} to the port that the server listens on.`),
    };
  }
  if (detail.includes('connection refused')) {
    return {
      cause: `The pods are ready, but nothing accepts connections on port ${port}.`,
      fix: manualFix(`Check that the server listens on port ${port}, on all addresses.`, { steps: logsOf(backend) }),
    };
  }
  const isClosedOnGke = context.cluster.source.version?.includes('-gke') && port !== 443 && port !== 10250;
  return {
    cause: `The pods are ready, yet calls get no answer. Either a firewall drops them, or the server hangs.${isClosedOnGke ? ' A private GKE cluster admits only ports 443 and 10250 by default.' : ''}`,
    fix: manualFix(
      `Open TCP port ${port} from the control plane to the nodes and pods. If it is open, look for a hang in the server's log.`,
      {
        cost: 'Do not raise the timeout: that only makes every request wait longer.',
        steps: logsOf(backend),
      },
    ),
  };
}
