import type { Check, Context } from '../../../model/check.ts';
import { collect } from '../../../model/collections.ts';
import { type Draft, evidence, trouble } from '../../../model/finding.ts';
import { isDeleting } from '../../../model/object.ts';
import { refOf } from '../../../model/ref.ts';
import { readWebhooks } from '../../../topology/webhooks.ts';
import { controllerState } from '../controller.ts';
import { asVictims, nameAll } from '../policies.ts';
import { KUBEWARDEN_READS, type Server, serversInUse } from '../servers.ts';

export const notEnforcing: Check = {
  name: 'kubewarden-not-enforcing',
  fault: 'Kubewarden policies report active, but their server is down or their webhook is gone.',
  areas: ['status'],
  reads: KUBEWARDEN_READS,
  async run(context) {
    const servers = (await context.derive(serversInUse)).filter(({ isMissing }) => !isMissing);
    return collect(servers, async (server) =>
      server.backend?.health === 'down' ? serverDown(server) : webhooksGone(context, server),
    );
  },
};

function serverDown({ name, backend, policies }: Server): Draft[] {
  // During an outage some releases say `pending` of a policy whose webhook is still in force.
  const [first, ...others] = policies.filter(({ status, webhook }) => status === 'active' || webhook);
  if (!first || backend?.health !== 'down') return [];
  return [
    {
      identity: `down ${name}`,
      severity: 'warning',
      confidence: 'confirmed',
      summary: `The policies of server ${name} are not evaluated: it is down`,
      cause: 'A Kubewarden policy stays active once its webhook was written, whatever becomes of its server.',
      subject: refOf(first.object),
      since: backend.outage.since,
      evidence: [
        evidence(first.object, `${nameAll([first, ...others])}: ${first.status ?? 'no status'}`, 'status.policyStatus'),
        ...backend.outage.evidence,
      ],
      ...asVictims([first, ...others]),
      fixes: backend.outage.fixes,
      causedBy: [trouble.backend(backend.ref), ...backend.outage.causedBy],
    },
  ];
}

async function webhooksGone(context: Context, { name, policies }: Server): Promise<Draft[]> {
  const bare = policies.filter(({ status, webhook, object }) => status === 'active' && !webhook && !isDeleting(object));
  const [first, ...others] = bare;
  if (!first || !(await context.derive(readWebhooks)).known) return [];
  const controller = await context.derive(controllerState);
  return [
    {
      identity: `no-webhook ${name}`,
      severity: bare.every(({ monitors }) => monitors) ? 'warning' : 'critical',
      confidence: context.cluster.origin === 'files' ? 'likely' : 'confirmed',
      summary: `Policies of server ${name} report active but have no webhook`,
      cause:
        'Their webhook configurations were deleted, so no request reaches them. The controller recreates ' +
        'them only while it runs and every pod of the server is ready.',
      subject: refOf(first.object),
      evidence: [
        evidence(first.object, `${nameAll([first, ...others])}: active`, 'status.policyStatus'),
        evidence(first.object, 'but no webhook configuration sends requests there'),
        ...controller.evidence,
      ],
      ...asVictims(bare),
      fixes: [controller.fix],
    },
  ];
}
