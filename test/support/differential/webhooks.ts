import fc from 'fast-check';
import type { WebhookSpec } from '../../../src/model/admission.ts';
import { NAME_LABEL } from '../../../src/model/labels.ts';
import { anyExpression, decidableExpression } from './conditions.ts';
import { GROUP } from './requests.ts';

function mostly<T>(usual: T, other: fc.Arbitrary<T>, weight = 2): fc.Arbitrary<T> {
  return fc.oneof({ arbitrary: fc.constant(usual), weight }, { arbitrary: other, weight: 1 });
}

function someOf(...values: string[]): fc.Arbitrary<string[]> {
  return fc.subarray(values, { minLength: 1, maxLength: 2 });
}

function rulesFor(groups: string[], versions: string[], resources: fc.Arbitrary<string[]>) {
  return fc.record({
    operations: mostly(['*'], someOf('CREATE', 'UPDATE', 'DELETE', 'CONNECT')),
    apiGroups: mostly([groups[0] ?? ''], fc.constantFrom(['*'], groups, groups.slice(-1))),
    apiVersions: mostly(['*'], someOf(...versions), 1),
    resources,
    scope: mostly('*', fc.constantFrom('Namespaced', 'Cluster')),
  });
}

const WILDCARDS = fc.constantFrom(['*'], ['*/*'], ['*/*'], ['*/status'], ['*', '*/scale'], ['pods/*', 'namespaces/*']);
const POD_PARTS = ['status', 'binding', 'eviction', 'exec', 'proxy', 'ephemeralcontainers'].map((sub) => `pods/${sub}`);

const rule = fc.oneof(
  { weight: 4, arbitrary: rulesFor(['*'], ['v1', 'v2', 'v1alpha1'], WILDCARDS) },
  rulesFor(['', 'apps'], ['v1', 'v1beta1'], WILDCARDS),
  rulesFor([''], ['v1', 'v2'], someOf('pods', 'configmaps', 'serviceaccounts/token', ...POD_PARTS)),
  rulesFor([''], ['v1', 'v2'], someOf('namespaces', 'namespaces/status', 'namespaces/finalize')),
  rulesFor(['apps', ''], ['v1', 'v1beta1'], someOf('deployments', 'deployments/scale', 'deployments/status')),
  rulesFor(['autoscaling'], ['v1', 'v2', 'v2beta1'], someOf('horizontalpodautoscalers', '*/status', '*/scale')),
  rulesFor(['', 'events.k8s.io'], ['v1', 'v1beta1'], fc.constant(['events'])),
  rulesFor([GROUP], ['v1', 'v2', 'v1alpha1', 'v9'], someOf('widgets', 'widgets/status', 'gadgets/*')),
);

function selectorOn(keys: string[]) {
  const key = fc.constantFrom(...keys);
  const values = someOf('a', 'b', 'red', 'blue');
  const term = fc.oneof(
    fc.record({ key, operator: fc.constantFrom('In', 'NotIn', 'NotIn'), values }),
    fc.record({ key, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
  );
  return mostly<WebhookSpec['objectSelector']>(
    {},
    fc.record({
      matchLabels: mostly({}, fc.record({ tier: fc.constantFrom('a', 'b') }), 4),
      matchExpressions: fc.array(term, { minLength: 1, maxLength: 2 }),
    }),
  );
}

function webhookThat(failurePolicy: string, expression: fc.Arbitrary<string>) {
  return fc.record({
    failurePolicy: fc.constant(failurePolicy),
    rules: fc.array(rule, { minLength: 1, maxLength: 3 }),
    matchPolicy: mostly('Equivalent', fc.constant('Exact')),
    namespaceSelector: selectorOn(['tier', 'team', NAME_LABEL]),
    objectSelector: selectorOn(['tier', 'team']),
    matchConditions: fc
      .array(expression, { maxLength: 2 })
      .map((list) => list.map((text, index) => ({ name: `c${index}`, expression: text }))),
  });
}

/** Few fail closed, as one refusal hides every later webhook. Whether those few refuse can always be known. */
export const randomWebhook: fc.Arbitrary<Partial<WebhookSpec>> = fc.oneof(
  { arbitrary: webhookThat('Ignore', anyExpression), weight: 19 },
  { arbitrary: webhookThat('Fail', decidableExpression), weight: 1 },
);
