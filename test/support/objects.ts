// Pure builders. What they return can be created on a real API server, or handed to a check as it is.
import type { V1PodSpec, V1PodStatus, V1RuleWithOperations } from '@kubernetes/client-node';
import type { WebhookSpec } from '../../src/model/admission.ts';
import { isRecord } from '../../src/model/json.ts';
import type * as Kinds from '../../src/model/kinds.ts';
import { NAME_LABEL } from '../../src/model/labels.ts';
import type { KubeObject, LabelSelector, Labels, Metadata, Wire } from '../../src/model/object.ts';

export type Meta = Omit<Metadata, 'name' | 'namespace'>;
export type PodSpec = Wire<V1PodSpec>;
export type PodState = 'ready' | 'not-ready' | 'crashing' | 'oom-killed' | 'unschedulable';
export type PodOptions = Meta & { spec?: Partial<PodSpec> };
export type WorkloadOptions = PodOptions & { replicas?: number };

/** The port of every container, named `https`. */
export const CONTAINER_PORT = 9443;

export function minutesAgo(minutes: number): string {
  return new Date(Date.now() - minutes * 60_000).toISOString().replace(/\.\d+/, '');
}

/** A copy with a JSON merge patch applied: null removes a field, and lists are replaced whole. */
export function merged<T>(base: T, patch: unknown): T {
  if (!isRecord(patch)) return patch as T;
  const result: Record<string, unknown> = isRecord(base) ? { ...base } : {};
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else if (value !== undefined) result[key] = merged(result[key], value);
  }
  return result as T;
}

export function ownedBy({ apiVersion, kind, metadata }: KubeObject): Meta {
  const uid = metadata.uid ?? `uid-${metadata.name}`;
  return { ownerReferences: [{ apiVersion, kind, name: metadata.name, uid, controller: true }] };
}

export function node(name: string, { ready = true, ...meta }: Meta & { ready?: boolean } = {}): Kinds.Node {
  const hostname = name.slice(0, 63).replace(/[.-]+$/, '');
  const labels = { 'kubernetes.io/os': 'linux', 'kubernetes.io/hostname': hostname, ...meta.labels };
  const state = ready
    ? { status: 'True', reason: 'KubeletReady', message: 'kubelet is posting ready status' }
    : { status: 'Unknown', reason: 'NodeStatusUnknown', message: 'Kubelet stopped posting node status.' };
  const times = { lastTransitionTime: minutesAgo(120), lastHeartbeatTime: minutesAgo(ready ? 0 : 121) };
  const taint = (effect: string) => ({ key: 'node.kubernetes.io/unreachable', effect });
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { name, ...meta, labels },
    spec: ready ? {} : { taints: [taint('NoSchedule'), taint('NoExecute')] },
    status: { conditions: [{ type: 'Ready', ...state, ...times }] },
  };
}

export function namespace(name: string, meta: Meta = {}): Kinds.Namespace {
  const labels = { [NAME_LABEL]: name, ...meta.labels };
  return { apiVersion: 'v1', kind: 'Namespace', metadata: { name, ...meta, labels } };
}

export function configMap(namespace: string, name: string, data: Labels = {}, meta: Meta = {}): Kinds.ConfigMap {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { namespace, name, ...meta }, data };
}

export function podSpec(fields: Partial<PodSpec> = {}): PodSpec {
  const ports = [{ name: 'https', containerPort: CONTAINER_PORT }];
  return { containers: [{ name: 'app', image: 'example.com/app:1', ports }], ...fields };
}

export function podStatus(spec: PodSpec, state: PodState, ip = '10.244.0.1'): Wire<V1PodStatus> {
  const since = minutesAgo(30);
  if (state === 'unschedulable') {
    const message = '0/3 nodes are available: 3 Insufficient memory.';
    const condition = { type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message };
    return { phase: 'Pending', conditions: [{ ...condition, lastTransitionTime: since }] };
  }
  const ready = state === 'ready';
  const death = state === 'oom-killed' ? { reason: 'OOMKilled', exitCode: 137 } : { reason: 'Error', exitCode: 1 };
  const life =
    ready || state === 'not-ready'
      ? { started: true, restartCount: 0, state: { running: { startedAt: since } } }
      : {
          started: false,
          restartCount: 12,
          state: { waiting: { reason: 'CrashLoopBackOff', message: 'back-off 5m0s restarting failed container' } },
          lastState: { terminated: { ...death, finishedAt: minutesAgo(2) } },
        };
  const holds = { PodScheduled: true, Initialized: true, ContainersReady: ready, Ready: ready };
  return {
    phase: 'Running',
    startTime: since,
    podIP: ip,
    podIPs: [{ ip }],
    conditions: Object.entries(holds).map(([type, yes]) => ({
      type,
      status: yes ? 'True' : 'False',
      lastTransitionTime: since,
    })),
    containerStatuses: spec.containers.map(({ name, image = '' }) => ({ name, image, imageID: image, ready, ...life })),
  };
}

/** Without a `state` it has no status, as when it is first sent to the server. */
export function pod(
  namespace: string,
  name: string,
  { spec: fields, node, state, ip, ...meta }: PodOptions & { node?: string; state?: PodState; ip?: string } = {},
): Kinds.Pod {
  const spec = podSpec({ ...(node && { nodeName: node }), ...fields });
  const status = state && { status: podStatus(spec, state, ip) };
  return { apiVersion: 'v1', kind: 'Pod', metadata: { namespace, name, ...meta }, spec, ...status };
}

/** Both the workload and its pods get `labels` and `app: NAME`. */
function workload(kind: string, namespace: string, name: string, { replicas: _, spec, ...meta }: WorkloadOptions) {
  const labels = { app: name, ...meta.labels };
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: { namespace, name, ...meta, labels },
    spec: { selector: { matchLabels: { app: labels.app } }, template: { metadata: { labels }, spec: podSpec(spec) } },
  };
}

export function deployment(namespace: string, name: string, options: WorkloadOptions = {}): Kinds.Deployment {
  return merged(workload('Deployment', namespace, name, options), { spec: { replicas: options.replicas ?? 1 } });
}

export function replicaSet(namespace: string, name: string, options: WorkloadOptions = {}): Kinds.ReplicaSet {
  return merged(workload('ReplicaSet', namespace, name, options), { spec: { replicas: options.replicas ?? 1 } });
}

export function statefulSet(namespace: string, name: string, options: WorkloadOptions = {}): Kinds.StatefulSet {
  const spec = { replicas: options.replicas ?? 1, serviceName: name };
  return merged(workload('StatefulSet', namespace, name, options), { spec });
}

export function daemonSet(namespace: string, name: string, options: PodOptions = {}): Kinds.DaemonSet {
  return workload('DaemonSet', namespace, name, options);
}

export function job(namespace: string, name: string, options: PodOptions = {}): Kinds.Job {
  const spec = { selector: null, template: { spec: { restartPolicy: 'Never' } } };
  return merged(workload('Job', namespace, name, options), { apiVersion: 'batch/v1', spec });
}

export type ServiceOptions = Meta & { selector?: Labels; port?: number; targetPort?: number | string };

export function service(namespace: string, name: string, options: ServiceOptions = {}): Kinds.Service {
  const { selector = { app: name }, port = 443, targetPort = 'https', ...meta } = options;
  const spec = { selector, ports: [{ name: 'https', port, targetPort }] };
  return { apiVersion: 'v1', kind: 'Service', metadata: { namespace, name, ...meta }, spec };
}

/** The slice that the controller would write for a Service that selects these pods. */
export function endpointSlice(namespace: string, service: string, pods: Kinds.Pod[] = []): Kinds.EndpointSlice {
  return {
    apiVersion: 'discovery.k8s.io/v1',
    kind: 'EndpointSlice',
    metadata: { namespace, name: `${service}-slice`, labels: { 'kubernetes.io/service-name': service } },
    addressType: 'IPv4',
    ports: [{ name: 'https', port: CONTAINER_PORT, protocol: 'TCP' }],
    endpoints: pods.map(({ metadata, spec, status }) => ({
      addresses: [status?.podIP ?? '10.244.0.1'],
      conditions: { ready: status?.conditions?.find(({ type }) => type === 'Ready')?.status === 'True' },
      nodeName: spec?.nodeName,
      targetRef: { kind: 'Pod', namespace, name: metadata.name },
    })),
  };
}

/** `rule('CREATE', 'pods')`, or `rule(['CREATE', 'UPDATE'], 'deployments', { apiGroups: ['apps'] })`. */
export function rule(
  operations: string | string[],
  resources: string | string[],
  fields: V1RuleWithOperations = {},
): V1RuleWithOperations {
  const lists = { operations: [operations].flat(), resources: [resources].flat() };
  return { apiGroups: [''], apiVersions: ['*'], scope: '*', ...lists, ...fields };
}

export function notInNamespaces(...values: string[]): LabelSelector {
  return { matchExpressions: [{ key: NAME_LABEL, operator: 'NotIn', values }] };
}

export function serviceClient(namespace: string, name: string, caBundle?: string): WebhookSpec['clientConfig'] {
  return { caBundle, service: { namespace, name, port: 443, path: '/' } };
}

/** Unless told otherwise, it fails closed on every new pod. The server wants two dots in `name`. */
export function webhook(name: string, fields: Partial<WebhookSpec> = {}): WebhookSpec {
  return {
    name,
    clientConfig: serviceClient('policy', 'webhook'),
    rules: [rule('CREATE', 'pods')],
    failurePolicy: 'Fail',
    matchPolicy: 'Equivalent',
    namespaceSelector: {},
    objectSelector: {},
    sideEffects: 'None',
    timeoutSeconds: 10,
    admissionReviewVersions: ['v1'],
    ...fields,
  };
}

function webhookConfiguration(kind: string) {
  return (name: string, webhooks: WebhookSpec[], meta: Meta = {}): Kinds.WebhookConfiguration => ({
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind,
    metadata: { name, ...meta },
    webhooks,
  });
}

export const mutatingWebhooks = webhookConfiguration('MutatingWebhookConfiguration');
export const validatingWebhooks = webhookConfiguration('ValidatingWebhookConfiguration');

/** The first of `versions` is the stored one. */
export type CrdOptions = Meta & {
  versions?: string[];
  scope?: 'Namespaced' | 'Cluster';
  statusSubresource?: boolean;
  plural?: string;
  shortNames?: string[];
};

/** Its objects may hold any fields. */
export function crd(group: string, kind: string, options: CrdOptions = {}): Kinds.Crd {
  const guess = `${kind
    .toLowerCase()
    .replace(/(?<![aeo])y$/, 'ie')
    .replace(/s$/, 'se')}s`;
  const { versions = ['v1'], scope = 'Namespaced', statusSubresource = true, plural = guess, ...rest } = options;
  const { shortNames, ...meta } = rest;
  const openAPIV3Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const common = { served: true, schema: { openAPIV3Schema }, subresources: statusSubresource ? { status: {} } : {} };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}`, ...meta },
    spec: {
      group,
      scope,
      names: { kind, plural, singular: kind.toLowerCase(), shortNames },
      versions: versions.map((name, index) => ({ name, storage: index === 0, ...common })),
    },
  };
}
