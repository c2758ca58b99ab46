// A policy's status, the same whichever release wrote it.
import { listAt, numberAt, recordAt, stringAt } from '../../model/json.ts';
import type { KubeObject } from '../../model/object.ts';

export type Issue = {
  /** `unreachable`: the controller could not ask. The others are the agent's own answer. */
  type: 'unreachable' | 'not-loaded' | 'failed' | 'transitioning';
  message: string;
  since?: string;
};

export type Reported = {
  phase?: string;
  totalNodes: number;
  /** By node. Nodes without an issue are never named. */
  issues: Map<string, Issue>;
  /** Some nodes with issues were left out. */
  isTruncated: boolean;
  /** It describes an earlier spec. */
  isBehind: boolean;
};

/** Stands for the nodes that did not fit. */
const MORE = '...';

export function reportedBy(policy: KubeObject): Reported {
  const count = (field: string): number => numberAt(policy, 'status', field) ?? 0;
  const issues = new Map<string, Issue>();
  for (const item of listAt(policy, 'status', 'nodesTransitioning')) {
    const node = typeof item === 'string' ? item : stringAt(item, 'nodeName');
    if (node)
      issues.set(node, {
        type: 'transitioning',
        message: 'still in the previous mode',
        since: stringAt(item, 'since'),
      });
  }
  for (const [node, entry] of Object.entries(recordAt(policy, 'status', 'nodesWithIssues'))) {
    const [code = '', message] = [stringAt(entry, 'code'), stringAt(entry, 'message')];
    issues.set(node, { type: typeOf(code, message ?? ''), message: message || code, since: stringAt(entry, 'since') });
  }
  const isTruncated = issues.delete(MORE) || count('failedNodes') + count('transitioningNodes') > issues.size;
  const observed = numberAt(policy, 'status', 'observedGeneration');
  return {
    phase: stringAt(policy, 'status', 'phase'),
    totalNodes: count('totalNodes'),
    issues,
    isTruncated,
    isBehind: observed !== undefined && observed < (policy.metadata.generation ?? 0),
  };
}

/** One code covers both "could not ask" and "not loaded". Only the message tells them apart. */
function typeOf(code: string, message: string): Issue['type'] {
  if (code === 'Failed' || code === 'PolicyFailed') return 'failed';
  return /no policies found|empty policy list|policy not present/.test(message) ? 'not-loaded' : 'unreachable';
}
