import { beforeAll, expect, test } from 'vitest';
import { stringsAt } from '../../src/model/json.ts';
import type { KubeObject } from '../../src/model/object.ts';
import * as policies from '../support/admission-policies.ts';
import { useCluster } from '../support/cluster.ts';
import { eventually } from '../support/eventually.ts';
import * as build from '../support/objects.ts';

const GROUP = 'admissionregistration.k8s.io';

// Validating policies are beta on 1.29, and mutating ones on 1.34.
const cluster = useCluster({
  controllers: false,
  apiServerFlags: { 'feature-gates': 'AllBeta=true', 'runtime-config': 'api/beta=true' },
});
const versions = new Map<string, string>();

beforeAll(async () => {
  for (const version of ['v1beta1', 'v1']) {
    const { body } = await cluster.api.request('GET', `/apis/${GROUP}/${version}`);
    for (const { kind } of (body as { resources: { kind: string }[] }).resources) versions.set(kind, version);
  }
});

function served<T extends KubeObject>(object: T): T {
  return { ...object, apiVersion: `${GROUP}/${versions.get(object.kind)}` };
}

async function alarms() {
  const { json } = await cluster.doctorJson(['webhooks', '--stuck-after=0']);
  return json.findings.filter(({ severity }) => severity !== 'info');
}

async function apply({ fixes }) {
  const { commands } = fixes.find(({ safety }) => safety !== 'manual');
  expect(await cluster.bash(commands)).toMatchObject({ code: 0 });
}

const refusal = (namespace = 'default') => cluster.api.refusal(build.configMap(namespace, 'probe'));
const refuses = (text: string, namespace?: string) =>
  eventually(async () => expect(await refusal(namespace)).toContain(text));
const admits = () => eventually(async () => expect(await refusal()).toBeUndefined());

test('a cluster with no policy is healthy, though an empty beta list has no items', async () => {
  const { code, json } = await cluster.doctorJson([]);
  expect(json.skipped.filter(({ required }) => required)).toEqual([]);
  expect(code).toBe(0);
});

test('a missing parameter refuses requests even under Warn, until the binding allows it', async () => {
  const parameter = build.configMap('kube-system', 'limits');
  const paramRef = { name: 'limits', namespace: 'kube-system', parameterNotFoundAction: 'Deny' };
  const pair = [
    policies.validatingPolicy('limits', { paramKind: { apiVersion: 'v1', kind: 'ConfigMap' } }),
    policies.validatingBinding('limits', { paramRef, validationActions: ['Warn'] }),
  ].map(served);
  await cluster.create(parameter, ...pair);
  expect(await alarms()).toEqual([]);

  await cluster.remove(parameter);
  await refuses('no params found');
  const found = await alarms();
  expect(found).toMatchObject([{ check: 'admission-policy-params-missing', severity: 'critical' }]);
  await apply(found[0]);
  await admits();
  expect(await alarms()).toEqual([]);
  await cluster.remove(...pair);
});

test("a missing parameter kind refuses requests outside the binding's namespaces too", async () => {
  const paramRef = { name: 'limits', parameterNotFoundAction: 'Allow' };
  const pair = [
    policies.validatingPolicy('custom', { paramKind: { apiVersion: 'rules.test/v1', kind: 'Limit' } }),
    policies.validatingBinding('custom', { paramRef, matchResources: policies.inNamespace('elsewhere') }),
  ].map(served);
  await cluster.create(...pair);
  await refuses('failed to find resource referenced by paramKind');

  const found = await alarms();
  expect(found).toMatchObject([{ check: 'admission-policy-params-missing', severity: 'critical' }]);
  await apply(found[0]);
  await admits();
  expect(await alarms()).toMatchObject([{ id: found[0].id, severity: 'warning' }]);
  await cluster.remove(...pair);
});

test('a binding that missed a rename enforces nothing, until it is pointed at the policy', async () => {
  const pair = [
    policies.validatingPolicy('prod-closed', { validations: [{ expression: 'false', message: 'closed today' }] }),
    policies.validatingBinding('prod-closed', { policyName: 'closed' }),
  ].map(served);
  await cluster.create(...pair);
  const found = await alarms();
  expect(found).toMatchObject([{ check: 'admission-binding-dangling', severity: 'warning' }]);
  expect(await refusal()).toBeUndefined();

  await apply(found[0]);
  await refuses('closed today');
  expect(await alarms()).toEqual([]);
  await cluster.remove(...pair);
  await admits();
});

test('a mutating policy freezes older pods where the kind is served, and is not missed where it is not', async () => {
  if (!versions.has('MutatingAdmissionPolicy')) {
    const { json } = await cluster.doctorJson(['webhooks']);
    expect(json.findings).toEqual([]);
    expect(json.skipped.filter(({ reason }) => reason.startsWith('mutating'))).toEqual([]);
    return;
  }
  const [older, newer] = ['older', 'newer'].map((name) => build.pod('default', name));
  const mutation = policies.applying(
    'Object{spec: Object.spec{securityContext: Object.spec.securityContext{runAsNonRoot: true}}}',
  );
  const policy = served(policies.mutatingPolicy('harden', { mutations: [mutation] }));
  const relabel = () => cluster.api.refusal(older, { metadata: { labels: { a: 'b' } } });
  await cluster.create(older, policy, served(policies.mutatingBinding('harden')));
  await eventually(async () => expect(await relabel()).toContain('pod updates may not change'));
  await cluster.create(newer);

  const found = await alarms();
  expect(found).toMatchObject([
    { check: 'mutation-of-immutable-field', severity: 'critical', affected: [{ name: 'older' }] },
  ]);
  await apply(found[0]);
  await eventually(async () => expect(await relabel()).toBeUndefined());
  expect(
    stringsAt(await cluster.api.get(policy), 'spec', 'matchConstraints', 'resourceRules', 0, 'operations'),
  ).toEqual(['CREATE']);
  expect(await alarms()).toEqual([]);
});
