import type { AdmissionRequest, Match, Webhook } from '../../model/admission.ts';
import type { Context } from '../../model/check.ts';
import { found } from '../../model/cluster.ts';
import { collect } from '../../model/collections.ts';
import { stringAt } from '../../model/json.ts';
import type { KubeObject } from '../../model/object.ts';
import { refOf } from '../../model/ref.ts';
import type { TraceStep } from '../../model/tables.ts';
import { exclusionOf, readConfig } from './config.ts';
import { MUTATION, readInstall, VALIDATION } from './install.ts';
import { loadingOf } from './loading.ts';
import { matchConstraint, matchMutator } from './match.ts';
import { actionsAt, allConstraints, allMutators } from './policies.ts';

const VERDICTS = { yes: 'called', no: 'skipped', unknown: 'unknown' } as const;

const OUTCOMES: Record<string, string> = {
  deny: 'a violation is denied',
  warn: 'a violation only warns',
  dryrun: 'a violation is only recorded',
};

export async function trace(context: Context, webhook: Webhook, request: AdmissionRequest): Promise<TraceStep[]> {
  if (webhook.name !== VALIDATION && webhook.name !== MUTATION) return [];
  const mutates = webhook.name === MUTATION;
  const entrance = await passesEntrance(context, webhook, request);
  if (entrance?.verdict === 'skipped') return [entrance];
  const steps = await collect(await context.derive(mutates ? allMutators : allConstraints), async (policy) => {
    const { answer, reason } = await unlessBroken(context, policy, (mutates ? mutation : validation)(policy, request));
    const step: TraceStep = {
      type: mutates ? 'gatekeeper-mutator' : 'gatekeeper-constraint',
      name: `${policy.kind}/${policy.metadata.name}`,
      object: refOf(policy),
      verdict: answer === 'yes' && entrance ? 'unknown' : VERDICTS[answer],
      reason,
    };
    return [step];
  });
  return entrance ? [entrance, ...steps] : steps;
}

/** Undefined if the request gets as far as the policies. */
async function passesEntrance(
  context: Context,
  webhook: Webhook,
  request: AdmissionRequest,
): Promise<TraceStep | undefined> {
  const step = (object: KubeObject, name: string, verdict: TraceStep['verdict'], reason: string): TraceStep => ({
    type: 'gatekeeper-exclusion',
    name,
    object: refOf(object),
    verdict,
    reason,
  });
  const { namespace } = await context.derive(readInstall);
  if (request.requester?.user === `system:serviceaccount:${namespace}:gatekeeper-admin`) {
    return step(webhook.configuration, 'own requests', 'skipped', 'Gatekeeper lets its own service account by');
  }
  if (!request.namespace) return undefined;
  const read = await context.derive(readConfig);
  if (!read.known)
    return step(webhook.configuration, 'Config', 'unknown', `it may exclude the namespace (${read.reason})`);
  const config = found(read);
  const process = webhook.name === MUTATION ? 'mutation-webhook' : 'webhook';
  const pattern = exclusionOf(config, process, request.namespace);
  if (!config || !pattern) return undefined;
  return step(
    config,
    'Config',
    'skipped',
    `excludedNamespaces has ${pattern} for process ${process}, so no policy runs`,
  );
}

function validation(constraint: KubeObject, request: AdmissionRequest): Match {
  const match = matchConstraint(constraint, request);
  if (match.answer === 'no') return match;
  const [action] = actionsAt(constraint);
  if (action) return { ...match, reason: `${match.reason}; ${OUTCOMES[action]}` };
  const written = stringAt(constraint, 'spec', 'enforcementAction');
  const reason =
    written === 'scoped' ? `it has no action for ${VALIDATION}` : `enforcementAction "${written}" is unknown`;
  return { answer: 'no', reason };
}

function mutation(mutator: KubeObject, request: AdmissionRequest): Match {
  const match = matchMutator(mutator, request);
  return match.answer === 'no'
    ? match
    : { ...match, reason: `${match.reason}; it writes ${stringAt(mutator, 'spec', 'location')}` };
}

async function unlessBroken(context: Context, policy: KubeObject, match: Match): Promise<Match> {
  const [error] = match.answer === 'no' ? [] : (await loadingOf(context, policy)).errors;
  return error ? { answer: 'unknown', reason: `it matches, but reports an error: ${error}` } : match;
}
