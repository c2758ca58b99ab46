import { groupBy } from '../model/collections.ts';
import { describe } from '../model/ref.ts';
import type { DeletionRow, PolicyRow, WebhookRow } from '../model/tables.ts';
import { ageOf, formatDuration } from '../model/time.ts';
import { listed } from '../model/wording.ts';
import type { Report } from './document.ts';
import type { Row, Tint } from './layout.ts';

/** A table for people, with the rows that need attention first. */
export type Grid = { headings: string[]; noteHeading: string; rows: Row[]; empty: string };

const EFFECTS: Record<PolicyRow['effective'], Tint | undefined> = {
  'not-enforced': 'red',
  partial: 'yellow',
  unknown: 'yellow',
  enforced: 'green',
  'audit-only': undefined,
  unused: undefined,
};

const HEALTHS: Record<WebhookRow['health'], Tint | undefined> = {
  down: 'red',
  unknown: 'yellow',
  up: 'green',
  external: undefined,
};

function worstFirst<T>(rows: T[], order: object, keyOf: (row: T) => string): T[] {
  const keys = Object.keys(order);
  return rows.toSorted((a, b) => keys.indexOf(keyOf(a)) - keys.indexOf(keyOf(b)));
}

function policyGrid(policies: PolicyRow[]): Grid {
  const rows = worstFirst(policies, EFFECTS, ({ effective }) => effective).map(
    ({ object, reported, effective, reason }) => ({
      cells: [describe(object), reported, { text: effective, tint: EFFECTS[effective] }],
      notes: [reason],
    }),
  );
  return { headings: ['POLICY', 'REPORTED', 'EFFECTIVE'], noteHeading: 'WHY', rows, empty: 'No policies were seen.' };
}

function webhookGrid(webhooks: WebhookRow[]): Grid {
  const rows = worstFirst(webhooks, HEALTHS, ({ health }) => health).map((row) => ({
    cells: [
      row.name,
      `${row.failurePolicy === 'Fail' ? 'closed' : 'open'}, ${row.timeoutSeconds}s`,
      { text: row.health, tint: HEALTHS[row.health] },
    ],
    notes: [
      `${row.type === 'mutating' ? 'mutates' : 'validates'} ${listed(row.intercepts, 2) || 'nothing'}`,
      `${row.backend}: ${row.reason}`,
    ],
  }));
  return { headings: ['WEBHOOK', 'FAILS', 'BACKEND'], noteHeading: 'DETAILS', rows, empty: 'No webhooks were seen.' };
}

function deletionGrid(deletions: DeletionRow[], now: Date, most: number): Grid {
  const rows = deletions.map(({ object, since, finalizers }) => ({
    cells: [describe(object), formatDuration(ageOf(since, now))],
    notes: Array.from(
      groupBy(finalizers, ({ verdict }) => verdict),
      ([verdict, group]) => {
        const isShared = group.every(({ reason }) => reason === group[0].reason);
        return `${listed(
          group.map(({ name }) => name),
          most,
        )}: ${verdict}${isShared ? ` (${group[0].reason})` : ''}`;
      },
    ),
  }));
  return { headings: ['DELETING', 'FOR'], noteHeading: 'HELD BY', rows, empty: 'No stuck deletions were seen.' };
}

export function gridOf(report: Report, wide: boolean): Grid | undefined {
  const { shown, policies = [], webhooks = [], deletions = [] } = report;
  if (shown === 'policies') return policyGrid(policies);
  if (shown === 'webhooks') return webhookGrid(webhooks);
  return shown && deletionGrid(deletions, new Date(report.source.observedAt), wide ? Infinity : 2);
}
