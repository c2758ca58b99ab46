import { existsSync, mkdirSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { useCluster } from '../support/cluster.ts';
import { obtainBinaries } from '../support/control-plane/binaries.ts';
import { eventually } from '../support/eventually.ts';
import * as build from '../support/objects.ts';
import { spawnCommand } from '../support/program.ts';

const cluster = useCluster();

/** A namespace whose new pods must pass this backend. Returns a dry run of such a pod. */
async function gate(name, backend) {
  await cluster.addNamespace(name, { gate: name });
  const fields = { clientConfig: backend.clientConfig('/pods'), namespaceSelector: { matchLabels: { gate: name } } };
  await cluster.create(
    build.validatingWebhooks(name, [build.webhook(`${name}.example.com`, { ...fields, timeoutSeconds: 2 })]),
  );
  return () => cluster.api.refusal(build.pod(name, 'canary'));
}

const refused = (dryRun, text) => eventually(async () => expect(await dryRun()).toMatch(text));
const admitted = (dryRun) => eventually(async () => expect(await dryRun()).toBeUndefined());

describe('pods', () => {
  test('every kind of workload gets ready pods', async () => {
    const [deployed, daemons, stateful, batch] = await Promise.all([
      cluster.run(build.deployment('default', 'web', { replicas: 2 })),
      cluster.run(build.daemonSet('default', 'agent')),
      cluster.run(build.statefulSet('default', 'db', { replicas: 2 })),
      cluster.run(build.job('default', 'report')),
    ]);
    expect([deployed.length, stateful.length, batch.length]).toEqual([2, 2, 1]);
    expect(daemons.map((pod) => pod.spec.nodeName).sort()).toEqual(['node-a', 'node-b', 'node-c']);
  });

  test('pods can be OOM-killed or unschedulable, and recover', async () => {
    const [hungry] = await cluster.run(build.deployment('default', 'hungry'), 'oom-killed');
    expect(hungry.status.containerStatuses[0].lastState.terminated.reason).toBe('OOMKilled');
    const huge = build.deployment('default', 'huge');
    const [waiting] = await cluster.run(huge, 'unschedulable');
    expect(waiting.spec.nodeName).toBeUndefined();
    await cluster.setPods(huge, 'ready');
    expect(await cluster.settled(huge)).toHaveLength(1);
  });

  test('a deletion finishes on a ready node and hangs on a lost one', async () => {
    await cluster.addNodes('doomed');
    const [stranded] = await cluster.run(build.pod('default', 'stranded', { node: 'doomed' }));
    const [free] = await cluster.run(build.pod('default', 'free', { node: 'node-a' }));
    await cluster.loseNode('doomed');
    await cluster.api.remove(stranded);
    await cluster.remove(free);
    const { status } = await cluster.api.get(stranded);
    expect(status.conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'False' }));
  });
});

describe('webhooks', () => {
  test('a backend behind a Service is called, and can fail in every way', async () => {
    const backend = await cluster.backend('default', 'guard', { review: () => ({ deny: 'not today' }) });
    const dryRun = await gate('guarded', backend);
    await refused(dryRun, 'denied the request: not today');
    expect(backend.calls.at(-1)).toMatchObject({ path: '/pods', name: 'canary', dryRun: true });

    backend.review = () => undefined;
    backend.reissue({ days: -1 });
    await refused(dryRun, 'certificate has expired');
    backend.reissue({ hosts: ['other'] });
    await refused(dryRun, 'certificate is valid for other');
    backend.reissue();
    await admitted(dryRun);

    backend.firewall(true);
    await refused(dryRun, /deadline exceeded|timeout/i);
    backend.firewall(false);
    await admitted(dryRun);

    await cluster.setPods(backend.workload, 'crashing');
    await refused(dryRun, 'no endpoints available');
  });

  test('a backend that gates its own pods stays down once they are killed', async () => {
    await cluster.addNamespace('selfish');
    const backend = await cluster.backend('selfish', 'server');
    const namespaceSelector = { matchLabels: { 'kubernetes.io/metadata.name': 'selfish' } };
    const hook = build.webhook('selfish.example.com', { clientConfig: backend.clientConfig(), namespaceSelector });
    await cluster.create(build.mutatingWebhooks('selfish', [hook]));
    await cluster.inForce(backend, build.pod('selfish', 'canary'));
    await backend.killPods();
    await eventually(async () =>
      expect(JSON.stringify(await cluster.api.get(backend.workload))).toMatch('FailedCreate'),
    );
    expect(await cluster.podsOf(backend.workload)).toEqual([]);
  });

  test('a backend at a URL is called', async () => {
    const backend = await cluster.urlBackend({ review: ({ userInfo }) => ({ deny: `not ${userInfo.username}` }) });
    await refused(await gate('by-url', backend), 'not admin');
  });
});

test.each([
  ['Widget', { versions: ['v1', 'v2'] }],
  ['Policy', { versions: ['v2'], scope: 'Cluster', statusSubresource: false }],
])('a %s is created with its status', async (kind, options) => {
  await cluster.create(build.crd('example.com', kind, options));
  const object = { apiVersion: 'example.com/v2', kind, metadata: { namespace: 'default', name: 'one' } };
  await cluster.create({ ...object, status: { phase: 'Fine' } });
  expect(await cluster.api.list('example.com/v2', kind)).toMatchObject([{ status: { phase: 'Fine' } }]);
});

test('a limited user has only its rights, and only its requests are audited', async () => {
  await cluster.addUser('intern', [{ apiGroups: [''], resources: ['pods'], verbs: ['list'] }], 'kube-system');
  await cluster.kubectl(['get', 'nodes']);
  const { code, stderr } = await cluster.bash(['kubectl get pods -n kube-system', 'kubectl get nodes'], {
    user: 'intern',
  });
  expect([code, stderr]).toEqual([1, expect.stringContaining('User "intern" cannot list resource "nodes"')]);
  await eventually(() => {
    const lists = cluster.plane.audit().filter(({ verb }) => verb === 'list');
    expect(
      lists.map(({ user, objectRef, responseStatus }) => [user.username, objectRef.resource, responseStatus.code]),
    ).toEqual([
      ['intern', 'pods', 200],
      ['intern', 'nodes', 403],
    ]);
  });
});

test('a command can be given a terminal', async () => {
  const { stdout } = await cluster.bash('test -t 0 && stty size', { terminalColumns: 72 });
  expect(stdout).toContain('50 72');
});

test('a folder of programs is used unless another version is asked for', () => {
  const { binaries, workspace } = cluster.plane;
  const folder = workspace.path('programs');
  mkdirSync(folder);
  for (const [name, path] of Object.entries(binaries)) symlinkSync(path, `${folder}/${name}`);
  for (const variable of ['PATH', 'KUBEBUILDER_ASSETS']) {
    const env = { [variable]: folder, XDG_CACHE_HOME: workspace.path('no-cache') };
    expect(obtainBinaries(env).etcd).toBe(`${folder}/etcd`);
    const another = { ...env, TEST_KUBERNETES: '1.0.0' };
    expect(() => obtainBinaries(another)).toThrow('No control plane was found for Kubernetes 1.0.0');
  }
});

test('a workspace is cleaned up after its owner is killed', async () => {
  const module = new URL('../support/control-plane/workspace.ts', import.meta.url);
  const script = `
    const workspace = new (await import('${module}')).Workspace();
    const sleeper = (await import('node:child_process')).spawn('sleep', ['600'], { stdio: 'inherit' });
    workspace.adopt(sleeper);
    console.log(workspace.folder);`;
  const owner = spawnCommand([process.execPath, '--import=tsx', '--input-type=module', '-e', script]);
  await owner.printed('policy-doctor-');
  owner.child.kill('SIGKILL');
  // The sleeper holds the output open, so there is no result until it has been ended too.
  const { stdout } = await owner.result;
  await eventually(() => expect(existsSync(stdout.trim())).toBe(false));
});

test('the program is given a kubeconfig, and its requests are returned', async () => {
  const { json, requests } = await cluster.doctorJson(['webhooks']);
  expect(json.source).toMatchObject({ context: 'test', server: cluster.plane.server });
  expect(new Set(requests.map(({ user }) => user.username))).toEqual(new Set(['doctor']));
});
