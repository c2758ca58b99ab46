// Builders for admission policies and their bindings.
import { merged, rule } from './objects.ts';

const GROUP = 'admissionregistration.k8s.io';

function builder(kind: string, defaults: (name: string) => object) {
  return (name: string, spec: object = {}, version = 'v1') => ({
    apiVersion: `${GROUP}/${version}`,
    kind,
    metadata: { name },
    spec: merged(defaults(name), spec),
  });
}

/** Unless told otherwise, it fails closed on every new ConfigMap, and admits it. */
export const validatingPolicy = builder('ValidatingAdmissionPolicy', () => ({
  failurePolicy: 'Fail',
  matchConstraints: { resourceRules: [rule('CREATE', 'configmaps')] },
  validations: [{ expression: 'true' }],
}));

/** It binds the policy of the same name. */
export const validatingBinding = builder('ValidatingAdmissionPolicyBinding', (policyName) => ({
  policyName,
  validationActions: ['Deny'],
}));

export const mutatingPolicy = builder('MutatingAdmissionPolicy', () => ({
  failurePolicy: 'Fail',
  reinvocationPolicy: 'Never',
  matchConstraints: { resourceRules: [rule(['CREATE', 'UPDATE'], 'pods')] },
}));

export const mutatingBinding = builder('MutatingAdmissionPolicyBinding', (policyName) => ({ policyName }));

export function applying(expression: string) {
  return { patchType: 'ApplyConfiguration', applyConfiguration: { expression } };
}

export function inNamespace(name: string) {
  return { namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } } };
}
