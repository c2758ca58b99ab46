import type { Context } from '../../model/check.ts';
import { at, listAt, stringAt } from '../../model/json.ts';
import type { KubeObject } from '../../model/object.ts';
import { refOf } from '../../model/ref.ts';
import type { PolicyRow } from '../../model/tables.ts';
import { counted, listed } from '../../model/wording.ts';
import { type Coverage, surveyProfiles } from './coverage.ts';
import { profilesInScope } from './kinds.ts';

type Effect = Pick<PolicyRow, 'effective' | 'reason'>;

export async function policyRows(context: Context): Promise<PolicyRow[]> {
  const row = (profile: KubeObject, effect: Effect): PolicyRow => ({
    object: refOf(profile),
    reported: stringAt(profile, 'status', 'status') ?? 'no status',
    ...effect,
  });
  const survey = await context.derive(surveyProfiles);
  if (survey) return survey.coverages.map((coverage) => row(coverage.profile, effectOf(coverage)));
  const unread: Effect = { effective: 'unknown', reason: 'its nodes, daemons or node statuses could not be read' };
  return (await context.derive(profilesInScope)).map((profile) => row(profile, unread));
}

function effectOf(coverage: Coverage): Effect {
  const { idle, installed } = coverage;
  if (idle && installed === 0) return { effective: 'not-enforced', reason: idle };
  const { effective, reason } = acrossNodes(coverage);
  return { effective, reason: idle ? `${idle}; still ${reason}` : reason };
}

function acrossNodes({ profile, idle, installed, failed, pending, unserved }: Coverage): Effect {
  const total = installed + failed.length + pending.length + unserved.length;
  if (total === 0) return { effective: 'unknown', reason: 'no node is ready' };
  if (installed === total) {
    const reason = `installed on ${total === 1 ? 'the one ready node' : `all ${counted(total, 'ready node')}`}`;
    return onlyLogs(profile)
      ? { effective: 'audit-only', reason: `${reason}; it only logs` }
      : { effective: 'enforced', reason };
  }
  const gaps = Object.entries({
    'failed on': failed,
    [idle ? 'not on' : 'not yet on']: pending,
    'no daemon on': unserved,
  })
    .filter(([, nodes]) => nodes.length > 0)
    .map(([words, nodes]) => `${words} ${listed(nodes, 2)}`);
  return {
    effective: installed > 0 ? 'partial' : 'not-enforced',
    reason: [`installed on ${installed} of ${counted(total, 'ready node')}`, ...gaps].join('; '),
  };
}

function onlyLogs(profile: KubeObject): boolean {
  const spec = at(profile, 'spec');
  if (profile.kind === 'SeccompProfile') {
    const actions = [at(spec, 'defaultAction'), ...listAt(spec, 'syscalls').map((rule) => at(rule, 'action'))];
    const letsBy = actions.every((action) => action === 'SCMP_ACT_LOG' || action === 'SCMP_ACT_ALLOW');
    // A base profile may bring rules that deny.
    return letsBy && !at(spec, 'baseProfileName');
  }
  const isLenient = /^(permissive|complain)$/i.test(stringAt(spec, 'mode') ?? '');
  return isLenient || at(spec, 'permissive') === true || at(spec, 'complainMode') === true;
}
