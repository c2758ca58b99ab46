// Runtime Enforcer as it appears in the API.
import * as build from './objects.ts';

export const OLD_GROUP = 'security.rancher.io';
export const NEW_GROUP = 'runtimeenforcer.kubewarden.io';
export const ENFORCER_NAMESPACE = 'enforcer';

function labelsOf(component: string) {
  return { app: component, 'app.kubernetes.io/name': 'runtime-enforcer', 'app.kubernetes.io/component': component };
}

export function agentDaemonSet(spec?: Partial<build.PodSpec>) {
  return build.daemonSet(ENFORCER_NAMESPACE, 'guard-agent', { labels: labelsOf('agent'), spec });
}

export function agentPod(node: string, state: build.PodState = 'ready', meta: build.Meta = {}) {
  return build.pod(ENFORCER_NAMESPACE, `agent-${node}`, { labels: labelsOf('agent'), node, state, ...meta });
}

export function controller(readyReplicas = 1, spec?: Partial<build.PodSpec>) {
  const deployment = build.deployment(ENFORCER_NAMESPACE, 'guard-controller-manager', {
    labels: labelsOf('controller'),
    spec,
  });
  return { ...deployment, status: { replicas: 1, readyReplicas } };
}

/** An agent on each node. Those in `lost` are not ready, and their agents still look so. */
export function enforcerOn(nodes: string[], lost: string[] = []) {
  const perNode = [...nodes, ...lost].flatMap((name) => [
    build.node(name, { ready: !lost.includes(name) }),
    agentPod(name),
  ]);
  return [agentDaemonSet(), controller(), ...perNode];
}

type PolicyOptions = build.Meta & { group?: string; mode?: string; container?: string };

export function workloadPolicy(name: string, status: object, options: PolicyOptions = {}) {
  const { group = OLD_GROUP, mode = 'protect', container = 'app', ...meta } = options;
  return {
    apiVersion: `${group}/v1alpha1`,
    kind: 'WorkloadPolicy',
    metadata: { namespace: 'shop', name, ...meta },
    spec: { mode, rulesByContainer: { [container]: { executables: { allowed: ['/bin/app'] } } } },
    status: { observedGeneration: 1, ...status },
  };
}

export function boundPod(policy: string, node: string, group = OLD_GROUP) {
  return build.pod('shop', `${policy}-${node}`, { labels: { [`${group}/policy`]: policy }, node, state: 'ready' });
}

export function readyOn(totalNodes: number) {
  return { phase: 'Ready', totalNodes, successfulNodes: totalNodes };
}

export const UNREACHABLE = { code: 'Missing', message: 'failed to get policies status' };

export function failedOn(
  totalNodes: number,
  nodesWithIssues: object,
  failedNodes = Object.keys(nodesWithIssues).length,
) {
  return { phase: 'Failed', totalNodes, failedNodes, successfulNodes: totalNodes - failedNodes, nodesWithIssues };
}
