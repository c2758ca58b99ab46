import type { Check } from '../../../model/check.ts';
import { type Draft, evidence, trouble } from '../../../model/finding.ts';
import { manualFix } from '../../../model/fix.ts';
import { describe, qualifiedName, refOf } from '../../../model/ref.ts';
import { type Holdup, holdups, isCrash } from '../holdup.ts';
import { asVictims, lastingForPolicies, nameAll, type Policy } from '../policies.ts';
import { KUBEWARDEN_READS, pendingOn, type Server, serversInUse } from '../servers.ts';

export const policyCrashesServer: Check = {
  name: 'kubewarden-policy-crashes-server',
  fault: 'One broken Kubewarden policy crashes each new server pod, and holds up the rest.',
  areas: ['status', 'webhooks'],
  reads: KUBEWARDEN_READS,
  async run(context) {
    const [servers, held] = await Promise.all([context.derive(serversInUse), context.derive(holdups)]);
    return servers.flatMap((server) => {
      const holdup = held.get(server.name);
      return holdup && isCrash(holdup) && !server.isMissing ? draftsFor(server, holdup) : [];
    });
  },
};

function draftsFor(server: Server, { pod, trouble: crash }: Holdup): Draft[] {
  const { name, backend } = server;
  const [suspect, ...others]: Policy[] = pendingOn(server);
  // With nothing pending, no new policy is to blame, and nothing is held up.
  if (!suspect || !backend) return [];
  const oldPods =
    backend.health === 'up' ? ' Older pods still serve, and nothing can replace them: do not restart them.' : '';
  return [
    {
      identity: name,
      severity: 'warning',
      confidence: 'likely',
      summary: `Policy ${qualifiedName(suspect.object)} seems to crash policy server ${name}`,
      cause: `A server loads all its policies as it starts, and one with bad settings or a bad module stops it.${oldPods}`,
      subject: refOf(suspect.object),
      since: crash.since,
      evidence: [
        evidence(suspect.object, `${nameAll([suspect, ...others])}: pending, with no webhook`, 'status.policyStatus'),
        ...crash.evidence,
        evidence(suspect.object, `${describe(suspect.object)} is the oldest pending policy; only the log can prove it`),
      ],
      ...asVictims([suspect, ...others]),
      fixes: [
        manualFix('Correct or delete the policy that the log of the crashed pod names.', {
          steps: [['logs', `pod/${pod.metadata.name}`, '-n', pod.metadata.namespace ?? '', '--previous', '--tail=20']],
          lasting: lastingForPolicies([suspect.object]),
        }),
      ],
      causedBy: backend.health === 'down' ? [trouble.backend(backend.ref)] : [],
    },
  ];
}
