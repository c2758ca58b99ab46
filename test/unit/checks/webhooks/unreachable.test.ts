import { describe, expect, it } from 'vitest';
import { webhookUnreachable } from '../../../../src/checks/webhooks/unreachable.ts';
import { runAll, runCheck } from '../../../support/diagnose.ts';
import * as build from '../../../support/objects.ts';
import { GROUND, gate, refusedWith, served } from '../../../support/served.ts';

const BASE = [...GROUND, ...served('guard', 'guard'), gate('guard', 'guard')];
const check = async (objects, staging) => (await runCheck(webhookUnreachable, [...BASE, ...objects], staging)).findings;
const policy = (name, spec) => ({
  apiVersion: 'networking.k8s.io/v1',
  kind: 'NetworkPolicy',
  metadata: { namespace: 'guard', name },
  spec: { podSelector: {}, policyTypes: ['Ingress'], ...spec },
});
const failedCall = (tail) =>
  `Internal error occurred: failed calling webhook "guard.example.com": failed to call webhook: Post "https://guard.guard.svc:443/": ${tail}`;

describe('a NetworkPolicy', () => {
  const denyAll = policy('deny', {});
  const fromSystem = policy('system', {
    ingress: [{ from: [{ namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'kube-system' } } }] }],
  });

  it.each([
    ['is for egress', [policy('out', { policyTypes: ['Egress'] })]],
    ['selects other pods', [policy('other', { podSelector: { matchLabels: { app: 'other' } } })]],
    ['is overridden by one that opens the port', [denyAll, policy('open', { ingress: [{ ports: [{ port: 9443 }] }] })]],
    ['opens the port by name', [policy('open', { ingress: [{ ports: [{ port: 'https' }] }] })]],
    ['admits an address range', [policy('range', { ingress: [{ from: [{ ipBlock: { cidr: '10.0.0.0/8' } }] }] })]],
    ['admits the tunnel agents', [fromSystem, build.pod('kube-system', 'konnectivity-agent-1')]],
  ])('that %s is no obstacle', async (_, objects) => {
    expect(await check(objects)).toEqual([]);
  });

  it.each([
    ['denies all', denyAll],
    ["opens the Service's port and not the pod's", policy('wrong', { ingress: [{ ports: [{ port: 443 }] }] })],
    ['admits only namespaces', fromSystem],
  ])('that %s is a likely one, which its fix removes', async (_, obstacle) => {
    const findings = await check([obstacle]);
    expect(findings).toMatchObject([
      { severity: 'warning', confidence: 'likely', cause: expect.stringContaining('9443') },
    ]);
    expect(await check([obstacle, findings[0].fixes[0].changes[0].object])).toEqual([]);
  });
});

it('finds a proxy that .svc does not bypass, without showing its password', async () => {
  const apiServer = (NO_PROXY) => {
    const env = [
      { name: 'https_proxy', value: 'http://me:hunter2@proxy:3128' },
      { name: 'NO_PROXY', value: NO_PROXY },
    ];
    return build.pod('kube-system', 'kube-apiserver-a', {
      labels: { component: 'kube-apiserver' },
      spec: { containers: [{ name: 'a', env }] },
    });
  };
  expect(await check([apiServer('10.0.0.0/8,.svc')])).toEqual([]);
  const findings = await check([
    apiServer('10.0.0.0/8,.svc.cluster.local'),
    ...served('other', 'other'),
    gate('other', 'other'),
  ]);
  expect(findings).toMatchObject([{ cause: expect.stringContaining('NO_PROXY') }]);
  expect(JSON.stringify(findings)).not.toContain('hunter2');
});

it.each([
  ['dial tcp 10.244.0.1:9443: i/o timeout', /Open TCP port 9443/],
  ['Address is not allowed', /hostNetwork/],
  ['dial tcp 10.244.0.1:9443: connect: connection refused', /listens on port 9443/],
])('reads "%s" from a refused workload', async (tail, remedy) => {
  const { alarms } = await runAll([
    ...BASE,
    build.merged(build.deployment('shop', 'cart'), refusedWith(failedCall(tail))),
  ]);
  expect(alarms).toMatchObject([
    { check: 'webhook-unreachable', severity: 'critical', confidence: 'likely', affected: [{ name: 'cart' }] },
  ]);
  expect(alarms[0].fixes[0].title).toMatch(remedy);
});

it('points at a targetPort that the pods do not declare, once a call has failed', async () => {
  const objects = BASE.map((object) =>
    object.kind === 'EndpointSlice' ? { ...object, ports: [{ name: 'https', port: 443 }] } : object,
  );
  const { findings } = await runCheck(webhookUnreachable, objects, { reportedError: failedCall('connection refused') });
  expect(findings[0].fixes[0].title).toContain('targetPort');
});
