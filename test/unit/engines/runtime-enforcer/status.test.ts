import { describe, expect, test } from 'vitest';
import { DAEMON_SET, DEPLOYMENT, NODE, POD } from '../../../../src/model/kinds.ts';
import { runAll } from '../../../support/diagnose.ts';
import * as build from '../../../support/objects.ts';
import {
  agentDaemonSet,
  agentPod,
  boundPod,
  controller,
  ENFORCER_NAMESPACE,
  enforcerOn,
  failedOn,
  NEW_GROUP,
  OLD_GROUP,
  readyOn,
  UNREACHABLE,
  workloadPolicy,
} from '../../../support/runtime-enforcer.ts';
import { cart, examine, healthy, replacing } from './staging.ts';

describe('a healthy install', () => {
  test.each([
    ['in protect mode', cart(readyOn(2)), 'enforced'],
    ['in monitor mode', cart(readyOn(2), { mode: 'monitor' }), 'audit-only'],
    ['with the old word for Ready', cart({ ...readyOn(2), phase: 'Active' }), 'enforced'],
    ['with no pods', [workloadPolicy('cart', readyOn(2))], 'unused'],
    ['beside a node with no agent and no bound pod', [...cart(readyOn(2)), build.node('gpu')], 'enforced'],
    [
      'with an ended pod on such a node',
      [
        ...cart(readyOn(2)),
        build.node('gpu'),
        build.merged(boundPod('cart', 'gpu'), { status: { phase: 'Succeeded' } }),
      ],
      'enforced',
    ],
    [
      'in a rollout of the agent',
      [...cart(readyOn(2)), build.merged(agentPod('node-a', 'not-ready'), { metadata: { name: 'surge' } })],
      'enforced',
    ],
    [
      'just after an edit',
      cart(readyOn(2), { generation: 2, managedFields: [{ time: build.minutesAgo(0) }] }),
      'unknown',
    ],
    [
      'just after a node joined',
      [
        ...cart(readyOn(2)),
        build.node('new'),
        agentPod('new', 'not-ready', { creationTimestamp: build.minutesAgo(1) }),
      ],
      'unknown',
    ],
  ])('is quiet %s', async (_, objects, effect) => {
    expect(await examine([...healthy, ...objects])).toMatchObject({ alarms: [], effects: [effect] });
  });

  test("is found under other names by its controller's argument", async () => {
    const args = ['--wp-status-reconciler-agent-label-selector=app=sentry'];
    const manager = {
      ...build.deployment('sec', 'manager', { spec: { containers: [{ name: 'manager', args }] } }),
      status: { readyReplicas: 1 },
    };
    const agent = build.pod('sec', 'sentry-a', { labels: { app: 'sentry' }, node: 'node-a', state: 'ready' });
    const objects = [manager, build.daemonSet('sec', 'sentry'), agent, build.node('node-a'), ...cart(readyOn(1))];
    expect(await examine(objects)).toMatchObject({ alarms: [], effects: ['enforced'] });
  });

  test.each([POD, DAEMON_SET, DEPLOYMENT])('is unknown, not broken, without $kind', async (kind) => {
    expect(await examine([...healthy, ...cart(readyOn(2))], { forbidden: [kind] })).toMatchObject({
      alarms: [],
      effects: ['unknown'],
    });
  });
});

describe('policy-status-node-down', () => {
  const cluster = enforcerOn(['node-a'], ['node-b']);

  test.each([
    [OLD_GROUP, UNREACHABLE],
    [NEW_GROUP, { ...UNREACHABLE, since: build.minutesAgo(100) }],
    [OLD_GROUP, { code: 'PodNotReady', message: 'No agent client available' }],
    [OLD_GROUP, { code: 'MissingPolicy', message: 'cannot list node policies: deadline exceeded' }],
  ])('is one finding for all policies (%s, %o)', async (group, issue) => {
    const policies = ['cart', 'mail', 'web'].map((name) =>
      workloadPolicy(name, failedOn(2, { 'node-b': issue }), { group }),
    );
    const pods = [
      ['cart', 'node-a'],
      ['mail', 'node-b'],
      ['web', 'node-a'],
      ['web', 'node-b'],
    ].map(([name, node]) => boundPod(name, node, group));
    expect(await examine([...cluster, ...policies, ...pods])).toMatchObject({
      effects: ['enforced', 'unknown', 'partial'],
      findings: [
        {
          check: 'policy-status-node-down',
          severity: 'warning',
          subject: { name: 'node-b' },
          affectedCount: 3,
          fixes: [{ safety: 'manual' }],
        },
      ],
    });
  });

  test('covers a node that was deleted', async () => {
    const { findings } = await examine([
      ...enforcerOn(['node-a']),
      agentPod('node-b'),
      ...cart(failedOn(2, { 'node-b': UNREACHABLE })),
    ]);
    expect(findings.map(({ evidence }) => evidence[0].note)).toEqual(['Node node-b: no longer exists']);
  });

  test.each(['Failed', 'MaxReached'])(
    'finds the nodes cut from the list, and no node called "..." (%s)',
    async (code) => {
      const lost = Array.from({ length: 25 }, (_, index) => `lost-${index}`);
      const issues = {
        ...Object.fromEntries(lost.slice(0, 19).map((node) => [node, UNREACHABLE])),
        '...': { code, message: 'Maximum number of nodes with issues reached' },
      };
      const { findings, effects } = await examine([...enforcerOn(['node-a'], lost), ...cart(failedOn(26, issues, 25))]);
      expect(findings).toMatchObject([{ summary: '25 nodes are down, so 1 policy reports Failed' }]);
      const nodes = findings[0].affected.filter(({ kind }) => kind === 'Node');
      expect(nodes.map(({ name }) => name)).toEqual(lost.toSorted());
      expect(effects).toEqual(['unknown']);
    },
  );

  test('reports two lost nodes apart, and each names the other', async () => {
    const failed = failedOn(3, { 'node-b': UNREACHABLE, 'node-c': UNREACHABLE });
    const { findings } = await examine([...enforcerOn(['node-a'], ['node-b', 'node-c']), ...cart(failed)]);
    const notes = Object.fromEntries(findings.map(({ subject, evidence }) => [subject.name, evidence[2].note]));
    expect(notes).toEqual({
      'node-b': expect.stringContaining('also for lost node node-c'),
      'node-c': expect.stringContaining('also for lost node node-b'),
    });
  });

  test("still trusts the other nodes once the lost node's agent pod is gone", async () => {
    const objects = [...enforcerOn(['node-a']), ...cart(failedOn(2, { 'node-b': UNREACHABLE }))];
    expect(await examine(objects)).toMatchObject({
      alarms: ['warning policy-status-node-down'],
      effects: ['enforced'],
    });
  });

  test('blames no node when nodes cannot be read', async () => {
    const objects = [...cluster, ...cart(failedOn(2, { 'node-b': UNREACHABLE }))];
    expect(await examine(objects, { forbidden: [NODE] })).toMatchObject({ alarms: [], effects: ['enforced'] });
  });

  test('takes in the controller that was on the node', async () => {
    const pod = build.pod(ENFORCER_NAMESPACE, 'manager', {
      labels: { app: 'controller' },
      node: 'node-b',
      state: 'not-ready',
    });
    const { alarms } = await runAll([
      ...replacing(cluster, controller(0)),
      pod,
      ...cart(failedOn(2, { 'node-b': UNREACHABLE })),
    ]);
    expect(alarms).toMatchObject([{ check: 'policy-status-node-down', symptoms: [{ check: 'policy-status-stale' }] }]);
  });
});

describe('policy-agent-missing', () => {
  const gpu = build.merged(build.node('gpu'), {
    spec: { taints: [{ key: 'gpu', value: 'yes', effect: 'NoSchedule' }] },
  });
  const exposed = (options = {}) => [gpu, workloadPolicy('cart', readyOn(2), options), boundPod('cart', 'gpu')];

  test('is critical though the policy is Ready, and adds just the toleration', async () => {
    const kept = { key: 'spot', operator: 'Exists' };
    const { findings, effects } = await examine([
      ...replacing(healthy, agentDaemonSet({ tolerations: [kept] })),
      ...exposed(),
    ]);
    expect(effects).toEqual(['not-enforced']);
    expect(findings).toMatchObject([{ check: 'policy-agent-missing', severity: 'critical', confidence: 'confirmed' }]);
    expect(findings[0].fixes[0].changes[0].edits[0].after).toEqual([
      kept,
      { key: 'gpu', operator: 'Exists', effect: 'NoSchedule' },
    ]);
  });

  test('is a warning in monitor mode', async () => {
    expect((await examine([...healthy, ...exposed({ mode: 'monitor' })])).alarms).toEqual([
      'warning policy-agent-missing',
    ]);
  });

  test('offers no toleration where it would not be enough', async () => {
    const { findings } = await examine([
      ...replacing(healthy, agentDaemonSet({ nodeSelector: { pool: 'web' } })),
      ...exposed(),
    ]);
    expect(findings[0].evidence.at(-1).note).toContain('selects only nodes with pool=web');
    expect(findings[0].fixes.flatMap(({ changes }) => changes)).toEqual([]);
  });

  test('is the one finding after an uninstall', async () => {
    const lookalike = build.daemonSet('logs', 'shipper', { labels: { 'app.kubernetes.io/component': 'agent' } });
    expect(await examine([lookalike, ...exposed()])).toMatchObject({
      findings: [{ check: 'policy-agent-missing', confidence: 'likely' }],
    });
  });
});
