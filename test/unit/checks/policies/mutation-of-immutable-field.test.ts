import fc from 'fast-check';
import { expect, test } from 'vitest';
import { policyMutatesImmutableField } from '../../../../src/checks/policies/mutation-of-immutable-field.ts';
import { writesOf } from '../../../../src/checks/policies/mutation-writes.ts';
import { applying, inNamespace, mutatingBinding, mutatingPolicy } from '../../../support/admission-policies.ts';
import { runCheck } from '../../../support/diagnose.ts';
import * as build from '../../../support/objects.ts';

const spec = (fields: string) => applying(`Object{spec: Object.spec{${fields}}}`);
const patching = (expression: string) => ({ patchType: 'JSONPatch', jsonPatch: { expression } });
const HARDEN = spec('securityContext: Object.spec.securityContext{runAsNonRoot: true}');
const containers = [{ name: 'app', imagePullPolicy: 'Always' }];
const pods = [
  build.pod('shop', 'older', { spec: { containers: [{ name: 'app', imagePullPolicy: 'Never' }] } }),
  build.pod('shop', 'newer', {
    spec: { containers, securityContext: { runAsNonRoot: true }, initContainers: [{ name: 'mesh' }] },
  }),
];

async function findings(mutation, policy = {}, binding = {}) {
  const objects = [
    build.namespace('shop'),
    build.namespace('bank'),
    ...pods,
    mutatingPolicy('p', { mutations: [mutation], ...policy }),
    mutatingBinding('p', binding),
  ];
  return (await runCheck(policyMutatesImmutableField, objects)).findings;
}

test.each([
  ['a label', applying('Object{metadata: Object.metadata{labels: {"spec": "a"}}}'), {}],
  [
    'an image',
    spec('containers: object.spec.containers.map(c, Object.spec.containers{name: c.name, image: "a/" + c.image})'),
    {},
  ],
  [
    'a toleration',
    patching('[JSONPatch{op: "add", path: "/spec/tolerations/-", value: Object.spec.tolerations{key: "a"}}]'),
    {},
  ],
  ['a computed path', patching('[JSONPatch{op: "add", path: "/spec/" + params.data.field, value: 1}]'), {}],
  ['CREATE alone', HARDEN, { matchConstraints: { resourceRules: [build.rule('CREATE', 'pods')] } }],
  [
    'a condition on the operation',
    HARDEN,
    { matchConditions: [{ name: 'c', expression: 'request.operation == "CREATE"' }] },
  ],
  [
    'Deployments',
    HARDEN,
    { matchConstraints: { resourceRules: [build.rule('*', 'deployments', { apiGroups: ['apps'] })] } },
  ],
])('%s is quiet', async (_, mutation, policy) => {
  expect(await findings(mutation, policy)).toEqual([]);
});

test.each([
  ['a security context', HARDEN],
  ['a sidecar', spec('initContainers: [Object.spec.initContainers{name: "mesh", image: "mesh:1"}]')],
  [
    'a field of each container',
    spec('containers: object.spec.containers.map(c, Object.spec.containers{name: c.name, imagePullPolicy: "Always"})'),
  ],
  ['a JSON patch', patching("[JSONPatch{op: 'add', path: '/spec/securityContext/runAsNonRoot', value: true}]")],
])('%s freezes the pods that lack it', async (_, mutation) => {
  const [finding] = await findings(mutation);
  expect(finding).toMatchObject({ severity: 'critical', explains: ['frozen:/Pod/shop/older'] });
  expect(finding.fixes[0].changes).toMatchObject([{ edits: [{ after: ['CREATE'] }] }]);
});

test('it is a warning when no pod is known to be frozen', async () => {
  expect(await findings(HARDEN, {}, { matchResources: inNamespace('bank') })).toMatchObject([{ severity: 'warning' }]);
  const conditional = applying(`has(object.metadata.labels) ? ${HARDEN.applyConfiguration.expression} : Object{}`);
  expect(await findings(conditional)).toMatchObject([{ severity: 'warning' }]);
});

test('a rule that covers more than pods keeps its operations', async () => {
  const resourceRules = [build.rule('*', ['pods', 'configmaps'])];
  const [{ fixes }] = await findings(HARDEN, { matchConstraints: { resourceRules } });
  const [{ after }] = fixes[0].changes[0].edits;
  expect(await findings(HARDEN, { matchConstraints: { resourceRules, excludeResourceRules: after } })).toEqual([]);
});

test('any text yields paths of strings', () => {
  const text = fc
    .array(fc.constantFrom(...'Object JSONPatch { } [ ] ( ) : , " op "add" path "/spec" spec'.split(' ')))
    .map((parts) => parts.join(' '));
  const property = fc.property(text, (expression) =>
    [applying(expression), patching(expression)]
      .flatMap(writesOf)
      .every(({ path }) => path.every((key) => typeof key === 'string')),
  );
  fc.assert(property, { seed: 1, numRuns: 300 });
});
