import { describe, expect, it } from 'vitest';
import { controllerManagerStalled } from '../../../../src/checks/control-plane/controller-manager-stalled.ts';
import { webhookBlastRadius } from '../../../../src/checks/webhooks/blast-radius.ts';
import { webhookConfigurationContested } from '../../../../src/checks/webhooks/contested.ts';
import { webhookSingleReplica } from '../../../../src/checks/webhooks/single-replica.ts';
import { webhookTimeoutBudget } from '../../../../src/checks/webhooks/timeout-budget.ts';
import { runAll, runCheck } from '../../../support/diagnose.ts';
import * as build from '../../../support/objects.ts';
import { afterFix, GROUND, gate, served } from '../../../support/served.ts';

const findingsOf = (check) => async (objects) =>
  (await runCheck(check, [...GROUND, ...served('guard', 'guard'), ...objects])).findings;
const guard = (fields, configuration, meta) => gate('guard', 'guard', fields, configuration, meta);
const EVERYTHING = {
  rules: [build.rule(['CREATE', 'UPDATE'], '*', { apiGroups: ['*'] })],
  namespaceSelector: build.notInNamespaces('guard'),
};

describe('blast radius', () => {
  const check = findingsOf(webhookBlastRadius);

  it.each([
    ['pods outside kube-system', {}],
    ['everything, failing open', { ...EVERYTHING, failurePolicy: 'Ignore' }],
    ['namespaces alone', { ...EVERYTHING, rules: [build.rule(['CREATE', 'UPDATE'], 'namespaces')] }],
  ])('is fine for %s', async (_, fields) => {
    expect(await check([guard(fields)])).toEqual([]);
  });

  it.each([
    ['nodes', { rules: [build.rule('UPDATE', 'nodes')] }],
    ['certificatesigningrequests', { rules: [build.rule('CREATE', '*', { apiGroups: ['certificates.k8s.io'] })] }],
    ['leases in kube-node-lease', { rules: [build.rule('UPDATE', 'leases', { apiGroups: ['*'] })] }],
    ['pods in kube-system', { namespaceSelector: build.notInNamespaces('guard') }],
    ['leases in kube-system', EVERYTHING],
  ])('warns of %s, until its fix is applied', async (what, fields) => {
    const [{ severity, evidence, fixes }] = await check([guard(fields)]);
    expect([severity, evidence[1].note]).toEqual(['warning', expect.stringContaining(what)]);
    expect(await check(afterFix([guard(fields)], fixes[0]))).toEqual([]);
  });
});

describe('timeouts', () => {
  const check = findingsOf(webhookTimeoutBudget);
  const open = (name, timeoutSeconds, fields, configuration = build.mutatingWebhooks) =>
    gate('guard', name, { failurePolicy: 'Ignore', timeoutSeconds, ...fields }, configuration);

  it("are fine at Gatekeeper's defaults, and for validating webhooks, which run together", async () => {
    expect(await check([open('a', 1, EVERYTHING), open('b', 3, EVERYTHING, build.validatingWebhooks)])).toEqual([]);
    expect(await check(['a', 'b', 'c', 'd'].map((name) => open(name, 10, {}, build.validatingWebhooks)))).toEqual([]);
  });

  it.each([
    ['leader election', [open('a', 5, EVERYTHING)]],
    ['time every request out', ['a', 'b', 'c', 'd'].map((name) => open(name, 10))],
  ])('threaten %s, until the fix is applied', async (words, objects) => {
    const findings = await check(objects);
    expect(findings).toMatchObject([{ severity: 'warning', summary: expect.stringContaining(words) }]);
    expect(await check(afterFix(objects, findings[0].fixes[0]))).toEqual([]);
  });
});

it('tells a fight over a configuration from an old one, and from a single addition by AKS', async () => {
  const check = findingsOf(webhookConfigurationContested);
  const written = (generation, minutes) =>
    guard({}, undefined, {
      generation,
      managedFields: ['admissionsenforcer', 'operator'].map((manager) => ({
        manager,
        time: build.minutesAgo(minutes),
      })),
    });
  expect(await check([written(2, 1)])).toEqual([]);
  expect(await check([written(4000, 120)])).toEqual([]);
  expect(await check([written(4000, 1)])).toMatchObject([{ fixes: [{ title: expect.stringContaining('AKS') }] }]);
});

it('hints at a single replica only behind a fail-closed webhook', async () => {
  const check = findingsOf(webhookSingleReplica);
  expect(await check([guard({ failurePolicy: 'Ignore' })])).toEqual([]);
  expect(await check([guard()])).toMatchObject([{ severity: 'info' }]);
});

it("doubts every finding while the controller manager's lease is stale", async () => {
  const lease = (minutes) => ({
    apiVersion: 'coordination.k8s.io/v1',
    kind: 'Lease',
    metadata: { namespace: 'kube-system', name: 'kube-controller-manager' },
    spec: { renewTime: build.minutesAgo(minutes) },
  });
  expect(await findingsOf(controllerManagerStalled)([lease(0)])).toEqual([]);
  expect((await runAll([...GROUND, guard(), lease(0)])).alarms).toMatchObject([{ confidence: 'confirmed' }]);
  expect((await runAll([...GROUND, guard(), lease(60)])).alarms).toMatchObject([
    { check: 'webhook-backend-missing', confidence: 'likely' },
    { check: 'controller-manager-stalled' },
  ]);
});
