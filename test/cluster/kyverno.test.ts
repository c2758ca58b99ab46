import { beforeAll, expect, test } from 'vitest';
import { useCluster } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import * as kyverno from '../support/kyverno.ts';
import * as build from '../support/objects.ts';

const { componentLabels, config, controller, HOME, matching, mutateRule, policy } = kyverno;
const cluster = useCluster({ nodes: ['node-a'] });

const RBAC = 'rbac.authorization.k8s.io';
const harden = policy('defaults', [mutateRule('harden', kyverno.HARDEN)]);
const old = build.pod('shop', 'old');
const relabel = { metadata: { labels: { active: 'true' } } };

/** Stands in for Kyverno, for that one rule. */
async function review({ operation, object }) {
  const stored = await cluster.api.get(harden);
  const applies = stored && (stored.spec.rules[0].match.any[0].resources.operations ?? [operation]).includes(operation);
  if (!applies || object.spec.securityContext.runAsNonRoot) return undefined;
  return { patch: [{ op: 'add', path: '/spec/securityContext/runAsNonRoot', value: true }] };
}

async function findingsOf(check: string) {
  const { json, requests } = await cluster.doctorJson(['webhooks', '--check', check]);
  expect(json.skipped.filter(({ required }) => required)).toEqual([]);
  return { findings: json.findings, requests };
}

async function applyFix({ fixes: [{ commands }] }) {
  expect(await cluster.bash(commands)).toMatchObject({ code: 0, stderr: '' });
}

beforeAll(async () => {
  const [admission, background] = ['admission', 'background'].map((role) =>
    build.merged(controller(role), { status: null }),
  );
  const account = (deployment) => ({
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { namespace: HOME, name: deployment.metadata.name },
  });
  const role = {
    apiVersion: `${RBAC}/v1`,
    metadata: { name: 'pol:background', labels: componentLabels('background') },
  };
  await cluster.create(
    build.namespace(HOME),
    build.namespace('shop'),
    build.crd('kyverno.io', 'ClusterPolicy', { scope: 'Cluster' }),
    build.crd('kyverno.io', 'UpdateRequest', { versions: ['v2'] }),
    config({ excludeGroups: 'system:nodes,break-glass', updateRequestThreshold: '60' }),
    account(admission),
    account(background),
    {
      ...role,
      kind: 'ClusterRole',
      aggregationRule: { clusterRoleSelectors: [{ matchLabels: { 'example.com/background': 'true' } }] },
    },
    {
      ...role,
      kind: 'ClusterRoleBinding',
      roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role.metadata.name },
      subjects: [{ kind: 'ServiceAccount', namespace: HOME, name: background.metadata.name }],
    },
    old,
  );
  await cluster.run(background);
  const service = build.service(HOME, 'pol-kyverno-svc', {
    selector: admission.spec.selector.matchLabels,
    targetPort: build.CONTAINER_PORT,
  });
  const server = await cluster.backend(HOME, 'kyverno', { workload: admission, service, review });
  const hook = (path) =>
    kyverno.hook(path, { clientConfig: server.clientConfig(path), rules: [build.rule(['CREATE', 'UPDATE'], 'pods')] });
  await cluster.create(...kyverno.hooks({ mutating: [hook('/mutate/fail')], validating: [] }));
  await cluster.inForce(server, old, relabel);
});

test('a rule on UPDATE freezes an older pod, and the printed fix frees it', async () => {
  await cluster.create(harden, build.pod('shop', 'new'));
  expect(await cluster.api.refusal(old, relabel)).toContain('pod updates may not change fields');

  const { findings } = await findingsOf('mutation-of-immutable-field');
  expect(findings).toMatchObject([
    { severity: 'critical', subject: { name: 'defaults' }, affected: [{ name: 'old' }] },
  ]);
  await applyFix(findings[0]);
  expect(await cluster.api.refusal(old, relabel)).toBeUndefined();

  const after = await findingsOf('mutation-of-immutable-field');
  expect(after.findings).toEqual([]);
  expect(after.requests.filter(({ requestURI }) => requestURI.startsWith('/api/v1/pods'))).toEqual([]);

  const { json } = await cluster.doctorJson(['status']);
  expect(json.findings.filter(({ severity }) => severity !== 'info')).toEqual([]);
  expect(json.policies).toMatchObject([{ reported: 'Ready', effective: 'enforced' }]);
});

test("a rule on Pod.status needs the kubelet's writes and a right on nodes, and the printed fixes give both", async () => {
  const lift = {
    name: 'lift',
    match: matching('v1/Pod.status'),
    mutate: { targets: [{ apiVersion: 'v1', kind: 'Node' }] },
  };
  await cluster.create(policy('taint', [lift]));

  await applyFix((await findingsOf('kyverno-rule-filtered')).findings[0]);
  expect((await cluster.api.get(config())).data.excludeGroups).toBe('break-glass');

  const { findings } = await findingsOf('kyverno-permission-missing');
  expect(findings).toMatchObject([{ summary: "Kyverno's background controller may not get, update nodes" }]);
  const may = (verb) =>
    cluster.kubectl([
      'auth',
      'can-i',
      verb,
      'nodes',
      `--as=system:serviceaccount:${HOME}:kyverno-background-controller`,
    ]);
  const fixed = await cluster.doctorJson(['fix', findings[0].id, '--yes', '--allow-risky']);
  expect(fixed).toMatchObject({ code: 0, json: { fixes: [{ outcome: 'fixed', changes: [{ type: 'create' }] }] } });
  await may('update');
  await expect(may('delete')).rejects.toThrow();

  expect(await cluster.doctorJson(['undo', '--yes'])).toMatchObject({ code: 0, json: { outcome: 'undone' } });
  const roles = await cluster.api.list(`${RBAC}/v1`, 'ClusterRole');
  expect(roles.map(({ metadata }) => metadata.name).filter((name) => name.startsWith('pol:'))).toEqual([
    'pol:background',
  ]);

  await applyFix(findings[0]);
  await eventually(() => may('update'));
});

test('UpdateRequests are counted in one request', async () => {
  const request = (_, index) => ({
    apiVersion: 'kyverno.io/v2',
    kind: 'UpdateRequest',
    metadata: { namespace: HOME, name: `ur-${index}` },
    spec: { policy: 'taint' },
  });
  await Promise.all(Array.from({ length: 70 }, request).map((object) => cluster.api.create(object)));

  const { findings, requests } = await findingsOf('kyverno-update-requests-pile-up');
  expect(findings).toMatchObject([{ severity: 'critical', summary: expect.stringContaining('70 UpdateRequests') }]);
  expect(requests.map(({ requestURI }) => requestURI).filter((uri) => uri.includes('updaterequests'))).toEqual([
    expect.stringContaining('limit=50'),
  ]);
});
