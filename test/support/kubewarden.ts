// Kubewarden's objects, as its controller leaves them.
import * as build from './objects.ts';

const apiVersion = 'policies.kubewarden.io/v1';

export const KUBEWARDEN_CRDS = [
  build.crd('policies.kubewarden.io', 'PolicyServer', { scope: 'Cluster' }),
  build.crd('policies.kubewarden.io', 'ClusterAdmissionPolicy', { scope: 'Cluster' }),
  build.crd('policies.kubewarden.io', 'AdmissionPolicy'),
];

export function policyServer(name = 'default', metadata = {}) {
  const spec = { image: 'example.com/policy-server:1', replicas: 1 };
  return { apiVersion, kind: 'PolicyServer', metadata: { name, ...metadata }, spec };
}

export function controller(replicas = 1, readyReplicas = replicas) {
  const labels = { 'app.kubernetes.io/name': 'kubewarden-controller' };
  const deployment = build.deployment('kubewarden', 'kubewarden-controller', { labels, replicas });
  return { ...deployment, status: { replicas, readyReplicas } };
}

export function serverPod(name: string, options: Parameters<typeof build.pod>[2] = {}) {
  const labels = { app: 'policy-server-default' };
  return build.pod('kubewarden', name, { node: 'node-a', state: 'ready', labels, ...options });
}

/** An install whose default server has these pods. */
export function install(pods = [serverPod('server-1')]) {
  return [
    ...KUBEWARDEN_CRDS,
    ...['kubewarden', 'shop'].map((name) => build.namespace(name)),
    build.node('node-a'),
    controller(),
    policyServer(),
    build.deployment('kubewarden', 'policy-server-default'),
    build.service('kubewarden', 'policy-server-default'),
    build.endpointSlice('kubewarden', 'policy-server-default', pods),
    ...pods,
  ];
}

export function policy(name: string, patch = {}) {
  const base = {
    apiVersion,
    kind: 'ClusterAdmissionPolicy',
    metadata: { name, creationTimestamp: build.minutesAgo(60) },
    spec: { module: 'registry://example.com/policy:1', mutating: false, rules: [build.rule('CREATE', 'pods')] },
    status: { policyStatus: 'active' },
  };
  return build.merged(base, patch);
}

export function pending(name: string, minutes = 60, patch = {}) {
  const metadata = { creationTimestamp: build.minutesAgo(minutes) };
  return build.merged(policy(name, { metadata, status: { policyStatus: 'pending' } }), patch);
}

const CURRENT = { labels: { 'app.kubernetes.io/part-of': 'kubewarden' }, annotations: { kubewardenPolicyName: 'x' } };

export function generated(uniqueName: string, fields = {}, meta: build.Meta = CURRENT) {
  const webhook = build.webhook(`${uniqueName}.kubewarden.admission`, {
    clientConfig: build.serviceClient('kubewarden', 'policy-server-default'),
    namespaceSelector: build.notInNamespaces('kubewarden'),
    ...fields,
  });
  return build.validatingWebhooks(uniqueName, [webhook], meta);
}

export function active(name: string, patch = {}, webhookFields = {}) {
  return [policy(name, patch), generated(`clusterwide-${name}`, webhookFields)];
}
