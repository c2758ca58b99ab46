// What the engines with per-node status have in common when a node is lost.
import type { Check, Context } from '../model/check.ts';
import { type Draft, type Evidence, evidence } from '../model/finding.ts';
import { manualFix } from '../model/fix.ts';
import type { Node } from '../model/kinds.ts';
import { conditionOf, isReady } from '../model/object.ts';
import { describeUnready } from './nodes.ts';

export const NODE_DOWN: Pick<Check, 'name' | 'fault' | 'areas'> = {
  name: 'policy-status-node-down',
  fault: 'A lost node makes policies report failure.',
  areas: ['status'],
};

/** Not ready, or deleted. While the nodes cannot be read, none is known to be lost. */
export function isLost(nodes: Map<string, Node> | undefined, name: string): boolean {
  return nodes !== undefined && !isReady(nodes.get(name));
}

/** The node is the subject, so the finding has one id whichever engine reports it. */
export function lostNodeDraft(
  context: Context,
  name: string,
  node: Node | undefined,
  consequences: Evidence[],
): Pick<Draft, 'subject' | 'since' | 'confidence' | 'evidence' | 'fixes'> {
  const subject = { apiVersion: 'v1', kind: 'Node', name };
  const state = node ? describeUnready(node, context.cluster.now) : 'no longer exists';
  const fix = node
    ? manualFix('Leave the policies alone. Bring the node back, or delete its Node if it is gone for good.', {
        steps: [['describe', `node/${name}`]],
      })
    : manualFix("Leave the policies alone. They recover once the node's pods are cleared away.", {
        steps: [['get', 'pods', '-A', '--field-selector', `spec.nodeName=${name}`]],
      });
  return {
    subject,
    since: conditionOf(node, 'Ready')?.since,
    confidence: 'confirmed',
    evidence: [evidence(subject, `Node ${name}: ${state}`, node && 'status.conditions'), ...consequences],
    fixes: [fix],
  };
}
