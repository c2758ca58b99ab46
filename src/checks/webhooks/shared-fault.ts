// One proxy, one NetworkPolicy or one overrun deadline can involve several servers, and is one fault.
import type { Webhook } from '../../model/admission.ts';
import type { Context } from '../../model/check.ts';
import { uniqueBy } from '../../model/collections.ts';
import { type Draft, SEVERITIES } from '../../model/finding.ts';
import { refKey } from '../../model/ref.ts';
import { capitalized, counted } from '../../model/wording.ts';
import { nameWebhooks, type WebhookGroup, webhookEvidence } from './groups.ts';
import { shortening } from './timeout-budget.ts';

/** What was found of one server. `overrun` are its webhooks that hung until a request ran out of time. */
export type Part = { group: WebhookGroup; draft: Draft; overrun: Webhook[] };

export async function asOneFault(context: Context, parts: [Part, ...Part[]]): Promise<Draft> {
  const draft = parts.length > 1 ? merged(parts) : parts[0].draft;
  const overrun = parts.flatMap((part) => part.overrun);
  const [first] = overrun;
  if (!first) return draft;
  return {
    ...draft,
    severity: 'critical',
    summary: `Requests time out: the API server cannot reach ${counted(parts.length, 'webhook server')}`,
    cause: `${draft.cause} The waits add up past the request deadline, so requests fail even under failurePolicy Ignore.`,
    fixes: [...draft.fixes, await shortening(context, first, overrun)],
  };
}

function merged(parts: [Part, ...Part[]]): Draft {
  const drafts = parts.map(({ draft }) => draft);
  const [worst = parts[0].draft] = SEVERITIES.flatMap((level) => drafts.filter(({ severity }) => severity === level));
  const webhooks = parts.flatMap(({ group }) => group.webhooks);
  const servers = parts.map(({ group }) => group.name).join(', ');
  const fixes = uniqueBy(
    drafts.flatMap((draft) => draft.fixes),
    ({ title, changes }) => JSON.stringify([title, changes]),
  );
  const [applicable, ...further] = fixes.filter(({ changes }) => changes.length > 0);
  return {
    ...worst,
    identity: parts[0].draft.identity,
    summary: `The API server ${worst.explains?.length ? 'cannot reach' : 'may be shut out from'} ${counted(parts.length, 'webhook server')}`,
    evidence: [
      webhookEvidence(
        parts[0].group.webhooks[0],
        `${capitalized(nameWebhooks(webhooks, 6))} call ${servers}`,
        'clientConfig',
      ),
      ...worst.evidence.slice(2),
    ],
    affected: drafts
      .flatMap(({ subject, affected }) => [subject, ...affected])
      .filter((ref) => refKey(ref) !== refKey(worst.subject)),
    fixes: [
      ...(applicable
        ? [
            {
              ...applicable,
              title: `${applicable.title}${further.length > 0 ? ' Do the like for the other servers.' : ''}`,
              changes: [applicable, ...further].flatMap(({ changes }) => changes),
            },
          ]
        : []),
      ...fixes.filter(({ changes }) => changes.length === 0),
    ],
    reaches: (namespace) => drafts.some((draft) => draft.reaches?.(namespace)),
    explains: drafts.flatMap(({ explains = [] }) => explains),
  };
}
