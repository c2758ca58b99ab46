import { at, isRecord, type JsonRecord, listAt, type Path } from '../../model/json.ts';
import { kindKey, kindOf } from '../../model/kinds.ts';
import { NAME_LABEL } from '../../model/labels.ts';
import type { KubeObject } from '../../model/object.ts';

function fill(target: unknown, defaults: JsonRecord): void {
  if (!isRecord(target)) return;
  for (const [key, value] of Object.entries(defaults)) {
    if (value !== undefined) target[key] ??= value;
  }
}

function fillMatching(matching: unknown, ...ruleLists: string[]): void {
  fill(matching, { matchPolicy: 'Equivalent', namespaceSelector: {}, objectSelector: {} });
  for (const rule of ruleLists.flatMap((name) => listAt(matching, name))) fill(rule, { scope: '*' });
}

function webhooks(configuration: KubeObject): void {
  for (const webhook of listAt(configuration, 'webhooks')) {
    fill(webhook, { failurePolicy: 'Fail', timeoutSeconds: 10, clientConfig: {} });
    if (configuration.kind.startsWith('Mutating')) fill(webhook, { reinvocationPolicy: 'Never' });
    fill(at(webhook, 'clientConfig', 'service'), { port: 443 });
    fillMatching(webhook, 'rules');
  }
}

function admissionPolicy(policy: KubeObject): void {
  fill(at(policy, 'spec'), { failurePolicy: 'Fail' });
  fillMatching(at(policy, 'spec', 'matchConstraints'), 'resourceRules', 'excludeResourceRules');
}

function admissionBinding(binding: KubeObject): void {
  fillMatching(at(binding, 'spec', 'matchResources'), 'resourceRules', 'excludeResourceRules');
}

function pullPolicyOf(image: unknown): string {
  return typeof image === 'string' && /(^|\/)[^/:@]*(:latest(@.*)?)?$/.test(image) ? 'Always' : 'IfNotPresent';
}

function podSpec(spec: unknown): void {
  fill(spec, { containers: [], restartPolicy: 'Always', dnsPolicy: 'ClusterFirst', securityContext: {} });
  for (const container of [...listAt(spec, 'initContainers'), ...listAt(spec, 'containers')]) {
    fill(container, { imagePullPolicy: pullPolicyOf(at(container, 'image')) });
    for (const port of listAt(container, 'ports')) fill(port, { protocol: 'TCP' });
  }
}

function pod(object: KubeObject): void {
  const spec = at(object, 'spec');
  podSpec(spec);
  fill(spec, { serviceAccountName: at(spec, 'serviceAccount') ?? 'default' });
}

function workload(specPath: Path, defaults: JsonRecord): (object: KubeObject) => void {
  return (object) => {
    const spec = at(object, ...specPath);
    fill(spec, { ...structuredClone(defaults), template: {} });
    podSpec(at(spec, 'template', 'spec'));
  };
}

function service(object: KubeObject): void {
  fill(at(object, 'spec'), { type: 'ClusterIP' });
  for (const port of listAt(object, 'spec', 'ports')) fill(port, { protocol: 'TCP', targetPort: at(port, 'port') });
}

function endpointSlice(slice: KubeObject): void {
  fill(slice, { endpoints: [] });
  for (const port of listAt(slice, 'ports')) fill(port, { name: '', protocol: 'TCP' });
}

function namespace(object: KubeObject): void {
  object.metadata.labels = { ...object.metadata.labels, [NAME_LABEL]: object.metadata.name };
  fill(object, { status: {} });
  fill(at(object, 'status'), { phase: object.metadata.deletionTimestamp ? 'Terminating' : 'Active' });
}

function networkPolicy(policy: KubeObject): void {
  const spec = at(policy, 'spec');
  fill(spec, { podSelector: {}, policyTypes: listAt(spec, 'egress').length > 0 ? ['Ingress', 'Egress'] : ['Ingress'] });
  for (const rule of [...listAt(spec, 'ingress'), ...listAt(spec, 'egress')]) {
    for (const port of listAt(rule, 'ports')) fill(port, { protocol: 'TCP' });
  }
}

function crd(object: KubeObject): void {
  fill(at(object, 'spec'), { conversion: { strategy: 'None' } });
  fill(at(object, 'spec', 'conversion', 'webhook', 'clientConfig', 'service'), { port: 443 });
}

const ROLLING = { type: 'RollingUpdate' };

const DEFAULTERS = new Map<string, (object: KubeObject) => void>([
  ['MutatingWebhookConfiguration.admissionregistration.k8s.io', webhooks],
  ['ValidatingWebhookConfiguration.admissionregistration.k8s.io', webhooks],
  ['MutatingAdmissionPolicy.admissionregistration.k8s.io', admissionPolicy],
  ['ValidatingAdmissionPolicy.admissionregistration.k8s.io', admissionPolicy],
  ['MutatingAdmissionPolicyBinding.admissionregistration.k8s.io', admissionBinding],
  ['ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io', admissionBinding],
  ['Pod', pod],
  ['Service', service],
  ['Namespace', namespace],
  ['ReplicationController', workload(['spec'], { replicas: 1 })],
  ['Deployment.apps', workload(['spec'], { replicas: 1, strategy: ROLLING })],
  ['ReplicaSet.apps', workload(['spec'], { replicas: 1 })],
  ['StatefulSet.apps', workload(['spec'], { replicas: 1, updateStrategy: ROLLING })],
  ['DaemonSet.apps', workload(['spec'], { updateStrategy: ROLLING })],
  ['Job.batch', workload(['spec'], { parallelism: 1, suspend: false })],
  ['CronJob.batch', workload(['spec', 'jobTemplate', 'spec'], {})],
  ['EndpointSlice.discovery.k8s.io', endpointSlice],
  ['NetworkPolicy.networking.k8s.io', networkPolicy],
  ['CustomResourceDefinition.apiextensions.k8s.io', crd],
  ['APIService.apiregistration.k8s.io', (object) => fill(at(object, 'spec', 'service'), { port: 443 })],
]);

/** Adds, in place, what the API server would add to a manifest and what checks may rely on. */
export function applyDefaults(object: KubeObject): void {
  DEFAULTERS.get(kindKey(kindOf(object)))?.(object);
}
