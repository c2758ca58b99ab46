import { expect, test } from 'vitest';
import { podProfileMissing } from '../../../../src/checks/nodes/pod-profile-missing.ts';
import { POD } from '../../../../src/model/kinds.ts';
import { runCheck } from '../../../support/diagnose.ts';
import * as build from '../../../support/objects.ts';
import { operatorOn, profile, seccompContext } from '../../../support/security-profiles.ts';

const noFile = (path) =>
  `failed to create containerd container: cannot load seccomp profile "/var/lib/kubelet/seccomp/${path}": open /var/lib/kubelet/seccomp/${path}: no such file or directory`;
const NO_ATTR = 'container create failed: write file `/proc/thread-self/attr/apparmor/exec`: No such file or directory';

function waiting(name, options, message, phase = 'Pending') {
  const containerStatuses = [{ name: 'app', state: { waiting: { reason: 'CreateContainerError', message } } }];
  return { ...build.pod('shop', name, { node: 'node-a', ...options }), status: { phase, containerStatuses } };
}
const wanting = (path, options = {}) => waiting('web-1', { spec: seccompContext(path), ...options }, noFile(path));
const armored = (localhostProfile) => ({
  spec: { securityContext: { appArmorProfile: { type: 'Localhost', localhostProfile } } },
});
const findingsIn = async (objects, staging = {}) => (await runCheck(podProfileMissing, objects, staging)).findings;

test('is quiet about a profile from the node image, another error, and an old AppArmor reason', async () => {
  const running = build.pod('shop', 'baked', {
    node: 'node-a',
    state: 'ready',
    spec: seccompContext('profiles/a.json'),
  });
  const pulling = waiting(
    'pulling',
    { spec: seccompContext('profiles/a.json') },
    'image "example.com/seccomp-demo:1" not found',
  );
  const recovered = build.merged(build.pod('shop', 'old', { node: 'node-a', state: 'ready', ...armored('strict') }), {
    status: { reason: 'AppArmor', message: 'Cannot enforce AppArmor: profile "strict" is not loaded' },
  });
  expect(await findingsIn([running, pulling, recovered, failure(NO_ATTR)])).toEqual([]);
});

test('groups the pods that want one file, with no operator installed', async () => {
  const second = waiting(
    'web-2',
    { node: 'node-b', spec: seccompContext('profiles/unshare.json') },
    noFile('profiles/unshare.json'),
  );
  expect(await findingsIn([wanting('profiles/unshare.json'), second])).toMatchObject([
    {
      severity: 'critical',
      affected: [{ name: 'web-1' }, { name: 'web-2' }],
      fixes: [{ title: expect.stringMatching(/unshare.json.*node-a, node-b/) }],
    },
  ]);
});

test('corrects a path that has a namespace where the installed one has none', async () => {
  const deployment = build.deployment('shop', 'web', { spec: seccompContext('operator/shop/trace.json') });
  const replicaSet = build.replicaSet('shop', 'web-5d', build.ownedBy(deployment));
  const pod = wanting('operator/shop/trace.json', build.ownedBy(replicaSet));
  const [finding] = await findingsIn([deployment, replicaSet, pod, profile('SeccompProfile', 'trace', [])]);
  expect(finding.affected.map(({ kind }) => kind)).toEqual(['Pod', 'Deployment']);
  expect(finding.fixes).toMatchObject([
    {
      safety: 'risky',
      changes: [
        { target: { name: 'web' }, edits: [{ before: 'operator/shop/trace.json', after: 'operator/trace.json' }] },
      ],
    },
  ]);
});

test.each([
  ['localhost/probe.json', [], 'the name should be probe.json'],
  ['operator/typo.json', [profile('SeccompProfile', 'trace', [])], 'no SeccompProfile has that path'],
  ['operator/trace.json', [profile('SeccompProfile', 'trace', []), ...operatorOn(['node-b'])], 'spod has no pod there'],
  ['operator/trace.json', [profile('SeccompProfile', 'trace', []), ...operatorOn(['node-a'])], 'on node node-a'],
])('says why %s is not there', async (path, others, note) => {
  const [finding] = await findingsIn([wanting(path), ...others]);
  expect(finding.evidence.at(-1).note).toContain(note);
});

test.each([
  waiting('web', armored('strict'), 'failed to generate apparmor spec opts: apparmor profile not found strict'),
  {
    ...build.pod('shop', 'web', {
      node: 'node-a',
      annotations: { 'container.apparmor.security.beta.kubernetes.io/app': 'localhost/strict' },
    }),
    status: {
      phase: 'Pending',
      reason: 'AppArmor',
      message: 'Cannot enforce AppArmor: profile "strict" is not loaded',
    },
  },
])('reads AppArmor failures (%#)', async (pod) => {
  expect(await findingsIn([pod])).toMatchObject([
    { summary: '1 pod cannot start: AppArmor profile missing on node node-a' },
  ]);
});

function failure(message) {
  return {
    apiVersion: 'v1',
    kind: 'Event',
    metadata: { namespace: 'shop', name: 'web.1' },
    involvedObject: { kind: 'Pod' },
    reason: 'Failed',
    message,
  };
}

test('finds pods that cannot restart on nodes that the agent skips', async () => {
  const agent = build.daemonSet('kubearmor', 'kubearmor-apparmor', {
    spec: { nodeSelector: { 'kubernetes.io/arch': 'amd64' } },
  });
  const pods = ['web', 'db'].map((name) => waiting(name, armored(`kubearmor-shop-${name}`), NO_ATTR, 'Running'));
  const findings = await findingsIn([
    agent,
    build.node('node-a', { labels: { 'kubernetes.io/arch': 'arm64' } }),
    ...pods,
    failure(NO_ATTR),
  ]);
  expect(findings).toMatchObject([{ affectedCount: 2 }]);
  expect(findings[0].evidence.at(-1).note).toContain('selects only nodes with kubernetes.io/arch=amd64');
});

test.each([
  [0, [], 1],
  [500, [], 0],
  [500, [failure(NO_ATTR)], 1],
])(
  'among %i other pods, reads the Running ones only where it is cheap or called for (%#)',
  async (size, events, count) => {
    const others = Array.from({ length: size }, (_, index) => build.pod('other', `pod-${index}`));
    const pod = waiting('web', armored('strict'), NO_ATTR, 'Running');
    expect(await findingsIn([pod, ...others, ...events])).toHaveLength(count);
  },
);

test('says when pods cannot be read', async () => {
  const { findings, skipped } = await runCheck(podProfileMissing, [wanting('a.json')], { forbidden: [POD] });
  expect({ findings, skipped }).toMatchObject({
    findings: [],
    skipped: [{ reason: 'pods: forbidden', required: true }],
  });
});
