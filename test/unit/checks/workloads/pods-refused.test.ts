import { describe, expect, it } from 'vitest';
import { podsRefused } from '../../../../src/checks/workloads/pods-refused.ts';
import { runCheck } from '../../../support/diagnose.ts';
import * as build from '../../../support/objects.ts';
import { GROUND, gate, noEndpoints, refusedWith, served } from '../../../support/served.ts';

const check = async (objects) => (await runCheck(podsRefused, [...GROUND, ...objects])).findings;
const refused = (message, name = 'cart') => build.merged(build.deployment('shop', name), refusedWith(message));
const violation = (container) =>
  `pods "cart-x" is forbidden: violates PodSecurity "restricted:latest": allowPrivilegeEscalation != false (container "${container}" must set securityContext.allowPrivilegeEscalation=false)`;
const event = ({ kind, metadata }, reason, minutes, message = `Error creating: ${violation('app')}`) => ({
  apiVersion: 'v1',
  kind: 'Event',
  metadata: { namespace: 'shop', name: `${metadata.name}.${reason}` },
  involvedObject: { kind, ...metadata },
  reason,
  message,
  lastTimestamp: build.minutesAgo(minutes),
});
const agent = (currentNumberScheduled) => ({
  ...build.daemonSet('shop', 'agent'),
  status: { desiredNumberScheduled: 1, currentNumberScheduled },
});
const GUARD = [...served('guard', 'guard'), gate('guard', 'guard')];

describe('no current fault', () => {
  it.each([
    ['an event of a workload that now has its pods', [agent(1), event(agent(1), 'FailedCreate', 1)]],
    ['an old event', [agent(0), event(agent(0), 'FailedCreate', 50)]],
    [
      'a refusal that a success followed',
      [agent(0), event(agent(0), 'FailedCreate', 5), event(agent(0), 'SuccessfulCreate', 1)],
    ],
    [
      'a condition on a superseded ReplicaSet',
      [build.merged(build.replicaSet('shop', 'old', { replicas: 0 }), refusedWith(violation('app')))],
    ],
    ['a quota', [refused('pods "cart-x" is forbidden: exceeded quota: pods')]],
  ])('is seen in %s', async (_, objects) => {
    expect(await check(objects)).toEqual([]);
  });
});

it.each([agent(0), build.statefulSet('shop', 'db'), build.job('shop', 'report')])(
  'reads the events of a $kind',
  async (workload) => {
    const findings = await check([workload, event(workload, 'FailedCreate', 2)]);
    expect(findings).toMatchObject([{ severity: 'critical', affected: [{ kind: workload.kind }] }]);
    expect(findings[0].evidence[1].note).toContain("cluster's default");
  },
);

it('blames the injector for a container that the template lacks', async () => {
  const injector = gate('guard', 'guard', {}, build.mutatingWebhooks);
  expect(await check([injector, refused(violation('app'))])).toMatchObject([{ subject: { kind: 'Namespace' } }]);
  expect(await check([injector, refused(violation('tracer'))])).toMatchObject([
    { subject: { name: 'guard' }, cause: expect.stringContaining('tracer') },
  ]);
});

it('gathers the workloads that one webhook denies', async () => {
  const denial = 'admission webhook "guard.example.com" denied the request: no latest tags';
  expect(await check([...GUARD, refused(denial), refused(denial, 'search')])).toMatchObject([
    { subject: { name: 'guard' }, affectedCount: 2 },
  ]);
});

it('finds the webhook whose condition fails, though the error names none', async () => {
  const expression = 'object.metadata.labels.team == "a"';
  const broken = gate('guard', 'guard', { matchConditions: [{ name: 'team', expression }] });
  const [{ evidence }] = await check([
    broken,
    refused(`pods "x" is forbidden: expression '${expression}' resulted in error: no such key: team`),
  ]);
  expect(evidence[1].note).toContain('matchCondition team of webhook guard.example.com');
});

it.each([
  ['the webhook is gone', [refused(noEndpoints('guard.example.com'))]],
  ['its server is back', [...GUARD, refused(noEndpoints('guard.example.com'))]],
  [
    'the level was lowered',
    [
      build.namespace('lab', { labels: { 'pod-security.kubernetes.io/enforce': 'baseline' } }),
      build.merged(refused(violation('app')), { metadata: { namespace: 'lab' } }),
    ],
  ],
])('only wakes the controller when %s', async (_, objects) => {
  expect(await check(objects)).toMatchObject([
    { severity: 'warning', fixes: [{ safety: 'safe', changes: [{ type: 'wake' }] }] },
  ]);
});
