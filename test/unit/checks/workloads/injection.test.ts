import { expect, it } from 'vitest';
import { injectionLabelUnmatched } from '../../../../src/checks/workloads/injection-label-unmatched.ts';
import { podsMissedInjection } from '../../../../src/checks/workloads/missed-injection.ts';
import { runCheck } from '../../../support/diagnose.ts';
import * as build from '../../../support/objects.ts';
import { GROUND, gate } from '../../../support/served.ts';

it('finds the pod that lacks the container which its siblings were given', async () => {
  const annotations = { 'vault.example.com/agent-inject': 'true' };
  const workload = build.merged(build.deployment('shop', 'cart', { replicas: 2 }), {
    spec: { template: { metadata: { annotations } } },
  });
  const pod = (name, spec) => build.pod('shop', name, { labels: { app: 'cart' }, annotations, spec });
  const injected = { initContainers: [{ name: 'agent' }] };
  const injector = gate('vault', 'vault', { failurePolicy: 'Ignore' }, build.mutatingWebhooks);
  const check = async (...pods) =>
    (await runCheck(podsMissedInjection, [...GROUND, injector, workload, ...pods])).findings;

  expect(await check(pod('a', injected), pod('b', injected))).toEqual([]);
  expect(await check(pod('a', injected), pod('b'))).toMatchObject([{ affected: [{ name: 'b' }] }]);
});

it('finds a namespace with the classic label under a revisioned injector', async () => {
  const revisioned = {
    matchExpressions: [
      { key: 'istio.io/rev', operator: 'In', values: ['canary'] },
      { key: 'istio-injection', operator: 'DoesNotExist' },
    ],
  };
  const injector = (name, namespaceSelector) => gate('mesh', name, { namespaceSelector }, build.mutatingWebhooks);
  const labelled = build.namespace('app', { labels: { 'istio-injection': 'enabled' } });
  const check = async (...more) =>
    (await runCheck(injectionLabelUnmatched, [labelled, injector('rev', revisioned), ...more])).findings;

  expect(await check(injector('classic', { matchLabels: { 'istio-injection': 'enabled' } }))).toEqual([]);
  expect(await check()).toMatchObject([
    { affected: [{ name: 'app' }], fixes: [{ title: expect.stringContaining('istio.io/rev=canary') }] },
  ]);
});
