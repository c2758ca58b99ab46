import { describe, expect, test } from 'vitest';
import { runtimeEnforcer } from '../../../../src/engines/runtime-enforcer/index.ts';
import { DAEMON_SET, DEPLOYMENT, NODE, POD } from '../../../../src/model/kinds.ts';
import { webhooksOf } from '../../../../src/topology/webhooks.ts';
import { analyse, runAll, runCheck } from '../../../support/diagnose.ts';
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

const NODES = ['node-a', 'node-b'];
const healthy = enforcerOn(NODES);
const cart = (status, options = {}) => [workloadPolicy('cart', status, options), boundPod('cart', 'node-a')];
const replacing = (objects, ...others) => [
  ...objects.filter(
    (object) => !others.some((other) => other.kind === object.kind && other.metadata.name === object.metadata.name),
  ),
  ...others,
];

/** The rows, and what each of the engine's checks finds when it runs alone. */
async function examine(objects, staging = {}) {
  const diagnoses = await Promise.all(runtimeEnforcer.checks.map((check) => runCheck(check, objects, staging)));
  const findings = diagnoses.flatMap((diagnosis) => diagnosis.findings);
  const rows = await analyse(runtimeEnforcer.policies, objects, staging);
  return {
    findings,
    alarms: findings.map(({ severity, check }) => `${severity} ${check}`),
    effects: rows.map(({ effective }) => effective),
  };
}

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
      expect(findings.map(({ subject }) => subject.name).sort()).toEqual(lost.toSorted());
      expect(effects).toEqual(['unknown']);
    },
  );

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

describe('on a live node', () => {
  const transitioning = (item) => ({
    phase: 'Transitioning',
    totalNodes: 2,
    transitioningNodes: 1,
    nodesTransitioning: [item],
  });

  test.each([
    [
      failedOn(2, { 'node-a': { code: 'Failed', message: 'map is full' } }),
      'critical policy-not-loaded',
      'not-enforced',
    ],
    [
      failedOn(2, { 'node-b': { code: 'PolicyFailed', message: 'map is full' } }),
      'warning policy-not-loaded',
      'enforced',
    ],
    [
      failedOn(2, { 'node-a': { code: 'Missing', message: 'no policies found on the node' } }),
      'critical policy-not-loaded',
      'not-enforced',
    ],
    [
      failedOn(2, { 'node-a': { code: 'MissingPolicy', message: 'policy not present on the node' } }),
      'critical policy-not-loaded',
      'not-enforced',
    ],
    [failedOn(2, { 'node-a': UNREACHABLE }), 'warning policy-agent-unreachable', 'unknown'],
    [failedOn(2, { 'node-a': { ...UNREACHABLE, since: build.minutesAgo(1) } }), undefined, 'unknown'],
    [transitioning('node-a'), 'critical policy-not-loaded', 'audit-only'],
    [transitioning({ nodeName: 'node-a', since: build.minutesAgo(1) }), undefined, 'audit-only'],
    [transitioning({ nodeName: '...' }), undefined, 'unknown'],
    [readyOn(1), 'warning policy-status-stale', 'unknown'],
    [{ phase: 'Ready' }, 'warning policy-status-stale', 'unknown'],
  ])('the status tells what is wrong (%#)', async (status, alarm, effect) => {
    expect(await examine([...healthy, ...cart(status)])).toMatchObject({
      alarms: alarm ? [alarm] : [],
      effects: [effect],
    });
  });

  test('a crashing agent is critical, whatever the status says', async () => {
    const { findings, effects } = await examine([
      ...replacing(healthy, agentPod('node-a', 'crashing')),
      ...cart(readyOn(2)),
    ]);
    expect(findings).toMatchObject([
      { check: 'policy-agent-unreachable', severity: 'critical', summary: expect.stringContaining('crash-looping') },
    ]);
    expect(effects).toEqual(['unknown']);
  });

  test('one error across many policies is one finding', async () => {
    const failing = (name) =>
      workloadPolicy(name, failedOn(2, { 'node-a': { code: 'Failed', message: `load shop/${name}: map is full` } }));
    expect((await examine([...healthy, failing('a'), failing('b')])).findings).toMatchObject([{ affectedCount: 2 }]);
  });
});

describe('policy-status-stale', () => {
  test('doubts Ready while the controller is down, or behind', async () => {
    const expected = { alarms: ['warning policy-status-stale'], effects: ['unknown'] };
    expect(await examine([...replacing(healthy, controller(0)), ...cart(readyOn(2))])).toMatchObject(expected);
    expect(await examine([...healthy, ...cart(readyOn(2), { generation: 2 })])).toMatchObject(expected);
  });
});

describe('a label', () => {
  const other = workloadPolicy('other', readyOn(2));

  test('that names no policy leaves a pod unprotected or unable to start', async () => {
    const waiting = build.merged(boundPod('typo', 'node-a'), {
      status: { containerStatuses: [{ name: 'app', state: { waiting: {} } }] },
    });
    const { findings } = await examine([...healthy, other, boundPod('cart', 'node-a'), waiting]);
    expect(findings.map(({ summary }) => summary).sort()).toEqual([
      'WorkloadPolicy shop/cart is missing: 1 pod unprotected',
      'WorkloadPolicy shop/typo is missing: 1 pod cannot start',
    ]);
  });

  test('is let be on a new pod, and after an uninstall', async () => {
    const fresh = build.merged(boundPod('cart', 'node-a'), { metadata: { creationTimestamp: build.minutesAgo(1) } });
    expect((await examine([...healthy, other, fresh])).alarms).toEqual([]);
    expect((await examine([build.crd(OLD_GROUP, 'WorkloadPolicy'), boundPod('cart', 'node-a')])).alarms).toEqual([]);
  });

  test('does nothing if the rules name none of the containers', async () => {
    expect(await examine([...healthy, ...cart(readyOn(2), { container: 'main' })])).toMatchObject({
      alarms: ['warning policy-covers-no-container'],
      effects: ['not-enforced'],
    });
  });
});

describe('the leftover finalizer', () => {
  const finalizers = ['workloadpolicy.security.rancher.io/finalizer'];
  const held = workloadPolicy('cart', readyOn(2), { finalizers, deletionTimestamp: build.minutesAgo(30) });
  const verdictIn = async (objects, staging = {}) =>
    (await analyse((context) => runtimeEnforcer.finalizers(context, held), objects, staging))[0].verdict;

  test('is harmless until the policy is deleted', async () => {
    expect((await examine([...healthy, ...cart(readyOn(2), { finalizers })])).alarms).toEqual([]);
  });

  test('is safe to remove once no pod has the label', async () => {
    expect(await verdictIn([held])).toBe('stale');
    expect((await examine([...healthy, held])).findings).toMatchObject([
      {
        severity: 'critical',
        fixes: [{ safety: 'safe', changes: [{ remove: finalizers }], recovery: [{ until: 'gone' }] }],
      },
    ]);
  });

  test('stays while a pod has it, or may', async () => {
    const objects = [...healthy, held, boundPod('cart', 'node-a')];
    expect([await verdictIn(objects), await verdictIn(objects, { forbidden: [POD] })]).toEqual(['in-use', 'unknown']);
    expect((await examine(objects)).findings).toMatchObject([{ severity: 'warning', fixes: [{ safety: 'manual' }] }]);
    expect((await examine(objects, { forbidden: [POD] })).findings).toEqual([]);
  });
});

describe('webhooks', () => {
  const name = 'validate-workloadpolicies.rancher.io';

  test('the delete guard leads to the policy and its pods', async () => {
    const text = 'cannot delete WorkloadPolicy "cart" while 1 pod(s)\n in namespace "shop" still use it: cart-node-a';
    const denialsOf = (message) =>
      analyse((context) => runtimeEnforcer.denials(context, name, message), cart(readyOn(2)));
    expect(await denialsOf(text)).toMatchObject([
      {
        policy: { kind: 'WorkloadPolicy', namespace: 'shop', name: 'cart' },
        evidence: [{ object: { name: 'cart-node-a' } }],
      },
    ]);
    expect(await denialsOf('image is not signed')).toEqual([]);
  });

  test('belong to the chart', async () => {
    const configuration = build.validatingWebhooks('guard', [build.webhook(name), build.webhook('rancher.cattle.io')], {
      labels: { 'app.kubernetes.io/managed-by': 'Helm' },
    });
    const owners = await analyse(
      (context) =>
        Promise.all(webhooksOf(configuration).map((webhook) => runtimeEnforcer.webhookOwner(context, webhook))),
      [],
    );
    expect(owners).toMatchObject([{ revertedBy: 'Helm, at its next upgrade' }, undefined]);
  });
});
