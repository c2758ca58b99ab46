// Sentences of a trace that the terminal and Markdown share.
import { describe, qualifiedName } from '../model/ref.ts';
import type { Gate, GateType, Passage } from '../model/trace.ts';
import { counted, listed } from '../model/wording.ts';

export const PHASES: Record<GateType, string> = {
  'mutating-policy': 'Mutating policies',
  'mutating-webhook': 'Mutating webhooks, in turn',
  'pod-security': 'Pod Security',
  'validating-policy': 'Validating policies',
  'validating-webhook': 'Validating webhooks, all at once',
};

export function titleOf({ request: { operation, resource, object } }: Passage, isPod: boolean): string {
  if (isPod) return `Then its controller sends ${operation} ${resource} in ${object.namespace}`;
  return resource.includes('/')
    ? `${operation} ${resource} of ${qualifiedName(object)}`
    : `${operation} ${describe(object)}`;
}

export function senderOf({ request: { requester } }: Passage, inFull: boolean): string {
  if (!requester) return 'as an unknown requester';
  // These follow from the user's name.
  const groups = requester.groups.filter((group) => inFull || !/^system:(authenticated$|serviceaccounts)/.test(group));
  return `as ${requester.user}${groups.length > 0 ? ` (${listed(groups, inFull ? Infinity : 3)})` : ''}`;
}

export function outageOf({ backendDown, failurePolicy, verdict }: Gate): string | undefined {
  const effect = failurePolicy === 'Fail' ? 'is refused' : 'passes unchecked';
  return backendDown && `${backendDown}. ${verdict === 'called' ? 'The' : 'If it is called, the'} request ${effect}.`;
}

/** What the trace comes to, the worst first. */
export function conclusionsOf({ gates }: Passage): string[] {
  const refusal = gates.find(({ refuses }) => refuses);
  const idle = gates.filter(
    ({ verdict, backendDown, inside }) =>
      verdict === 'called' && !backendDown && inside.length > 0 && inside.every((step) => step.verdict === 'skipped'),
  );
  const names = listed(
    idle.map(({ name }) => name),
    2,
  );
  return [
    refusal && `The request is refused at ${refusal.name}.`,
    idle.length > 0 && `${names} ${idle.length === 1 ? 'is' : 'are'} called, but no policy there applies.`,
  ].filter((line) => typeof line === 'string');
}

export function tallyOf({ gates, worstCaseWaitSeconds }: Passage): string {
  const count = (wanted: Gate['verdict']): number => gates.filter(({ verdict }) => verdict === wanted).length;
  const unknown = count('unknown') > 0 ? `, ${count('unknown')} unknown` : '';
  const verdicts = `${count('called')} called, ${count('skipped')} skipped${unknown}`;
  return `${counted(gates.length, 'gate')}: ${verdicts}. Worst-case wait: ${worstCaseWaitSeconds}s.`;
}

export function isBystander({ coversResource, verdict }: Gate): boolean {
  return !coversResource && verdict === 'skipped';
}

export function bystandersOf({ gates, request }: Passage): string | undefined {
  const count = gates.filter(isBystander).length;
  return count > 0
    ? `${counted(count, 'gate')} ${count === 1 ? 'has' : 'have'} no rule for ${request.resource}`
    : undefined;
}
