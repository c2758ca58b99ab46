// Each fault is the least of its engine that the checks need. Its numbers are in proportion to the cluster's size.
import type { KubeObject } from '../src/model/object.ts';
import { authority } from '../test/support/certificates.ts';
import * as build from '../test/support/objects.ts';
import { appsOf, EXEMPT_NAMESPACES, nodeName, type Size, times } from './population.ts';
import { runningDaemonSet, runningDeployment, servedDeployment } from './workloads.ts';

export type Fault = {
  description: string;
  /** The check that must report it. */
  check: string;
  objects: KubeObject[];
  /** Those of `objects` whose deletion is then asked for. */
  deleted?: KubeObject[];
  lostNodes?: string[];
};

const count = (number: number): string => number.toLocaleString('en');

function custom(apiVersion: string, kind: string, metadata: KubeObject['metadata'], fields: object): KubeObject {
  return { apiVersion, kind, metadata, ...fields };
}

function kyvernoInstall({ nodes }: Size): KubeObject[] {
  const namespace = 'kyverno';
  const env = Object.entries({ INIT_CONFIG: 'kyverno', KYVERNO_NAMESPACE: namespace, KYVERNO_SVC: 'kyverno-svc' });
  const container = {
    ...build.podSpec().containers[0],
    name: 'kyverno',
    image: 'registry.example.com/kyverno/kyverno:v1.15.3',
    env: env.map(([name, value]) => ({ name, value })),
  };
  const labels = { 'app.kubernetes.io/component': 'admission-controller', 'app.kubernetes.io/part-of': 'kyverno' };
  const controller = { namespace, name: 'kyverno-admission-controller', labels, spec: { containers: [container] } };
  const webhook = build.webhook('mutate.kyverno.svc-fail', {
    clientConfig: { caBundle: authority().caBundle, service: { namespace, name: 'kyverno-svc', path: '/mutate/fail' } },
    rules: [build.rule(['CREATE', 'UPDATE'], 'pods')],
    namespaceSelector: build.notInNamespaces(namespace, ...EXEMPT_NAMESPACES),
  });
  const managed = { labels: { 'webhook.kyverno.io/managed-by': 'kyverno' } };
  const resourceFilters = '[*/*,kyverno,*] [*/*,kube-system,*] [Event,*,*] [Node,*,*]';
  return [
    build.namespace(namespace),
    build.crd('kyverno.io', 'ClusterPolicy', { scope: 'Cluster' }),
    build.configMap(namespace, 'kyverno', { excludeGroups: 'system:nodes', resourceFilters }),
    ...servedDeployment(controller, [nodeName(0), nodeName(nodes - 1)], 'kyverno-svc'),
    build.mutatingWebhooks('kyverno-resource-mutating-webhook-cfg', [webhook], managed),
    build.validatingWebhooks('kyverno-resource-validating-webhook-cfg', [], managed),
  ];
}

function frozenPods(size: Size): Fault {
  const rule = {
    name: 'run-as-non-root',
    match: { any: [{ resources: { kinds: ['Pod'] } }] },
    mutate: { patchStrategicMerge: { spec: { securityContext: { '+(runAsNonRoot)': true } } } },
  };
  const ready = { type: 'Ready', status: 'True', reason: 'Succeeded', lastTransitionTime: build.minutesAgo(10) };
  const fields = { spec: { rules: [rule] }, status: { conditions: [ready] } };
  return {
    description: `a rule freezes ${count(size.pods)} pods`,
    check: 'mutation-of-immutable-field',
    objects: [...kyvernoInstall(size), custom('kyverno.io/v1', 'ClusterPolicy', { name: 'harden-pods' }, fields)],
  };
}

/** A fifth of the finalizers belong to nodes that have left, and one profile in ten is being deleted. */
function heldProfiles({ nodes }: Size): Fault {
  const [namespace, group] = ['security-profiles-operator', 'security-profiles-operator.x-k8s.io'];
  const departed = Math.ceil(nodes / 5);
  const finalizers = times(nodes, (index) => `${nodeName(index + departed)}-deleted`);
  const fields = { spec: { defaultAction: 'SCMP_ACT_LOG' }, status: { status: 'Installed' } };
  const profiles = times(Math.ceil(nodes / 2), (index) =>
    custom(`${group}/v1beta1`, 'SeccompProfile', { name: `profile-${index}`, finalizers }, fields),
  );
  const daemons = { namespace, name: 'spod', labels: { app: namespace, name: 'spod' } };
  return {
    description: `${count(profiles.length)} profiles have ${count(nodes)} finalizers each`,
    check: 'finalizer-node-gone',
    objects: [
      build.namespace(namespace),
      build.crd(group, 'SeccompProfile', { scope: 'Cluster', versions: ['v1beta1'] }),
      build.crd(group, 'SecurityProfileNodeStatus', { scope: 'Cluster', versions: ['v1alpha1'] }),
      build.crd(group, 'SecurityProfilesOperatorDaemon', { versions: ['v1alpha1'] }),
      custom(`${group}/v1alpha1`, 'SecurityProfilesOperatorDaemon', { namespace, name: 'spod' }, { spec: {} }),
      ...runningDeployment({ namespace, name: namespace, labels: { name: namespace } }, [nodeName(0)]).objects,
      ...runningDaemonSet(daemons, times(nodes, nodeName)),
      ...profiles,
    ],
    deleted: profiles.filter((_, index) => index % 10 === 0),
  };
}

function policiesOnLostNodes(size: Size): Fault {
  const [namespace, group] = ['runtime-enforcer', 'security.rancher.io'];
  const nodes = times(size.nodes, nodeName);
  const lostNodes = nodes.slice(-Math.ceil(size.nodes / 20));
  // The controller names 19 nodes at most, and then marks the list as cut.
  const missing = { code: 'Missing', message: 'failed to get policies status' };
  const cut = { '...': { code: 'Failed', message: 'Maximum number of nodes with issues reached' } };
  const named = Object.fromEntries(lostNodes.slice(0, 19).map((node) => [node, missing]));
  const status = {
    observedGeneration: 1,
    phase: 'Failed',
    totalNodes: nodes.length,
    successfulNodes: nodes.length - lostNodes.length,
    failedNodes: lostNodes.length,
    nodesWithIssues: { ...named, ...(lostNodes.length > 19 && cut) },
  };
  const allowed = { executables: { allowed: ['/usr/bin/server'] } };
  const spec = { mode: 'protect', rulesByContainer: { app: allowed, proxy: allowed } };
  const policies = appsOf(size).map(({ namespace, name }) =>
    custom(`${group}/v1alpha1`, 'WorkloadPolicy', { namespace, name }, { spec, status }),
  );
  const part = (name: string, component: string) => ({
    namespace,
    name: `${namespace}-${name}`,
    labels: {
      'app.kubernetes.io/name': namespace,
      'app.kubernetes.io/instance': namespace,
      'app.kubernetes.io/component': component,
    },
  });
  return {
    description: `${count(policies.length)} policies, ${lostNodes.length} nodes lost`,
    check: 'policy-status-node-down',
    objects: [
      build.namespace(namespace),
      build.crd(group, 'WorkloadPolicy', { versions: ['v1alpha1'] }),
      ...runningDeployment(part('controller-manager', 'controller'), [nodeName(0)]).objects,
      ...runningDaemonSet(part('agent', 'agent'), nodes),
      ...policies,
    ],
    lostNodes,
  };
}

/** In the order of staging. Lost nodes never come back, so that fault is last. */
export const FAULTS: Record<string, (size: Size) => Fault> = {
  'frozen-pods': frozenPods,
  'held-profiles': heldProfiles,
  'lost-nodes': policiesOnLostNodes,
};
