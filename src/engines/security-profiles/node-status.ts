import type { Context } from '../../model/check.ts';
import { known, type Query, type Read, unknownLike } from '../../model/cluster.ts';
import { stringAt } from '../../model/json.ts';
import type { KubeObject } from '../../model/object.ts';
import { controllerOf, type Ref, refKey, refOf } from '../../model/ref.ts';
import { NODE_STATUS } from './kinds.ts';

export const STATE_LABEL = 'spo.x-k8s.io/profile-state';

/** A profile's state by node. */
export type NodeStates = (profile: KubeObject) => Map<string, string>;

/** There is a status for every profile on every node, so they are streamed and only these profiles' are kept. */
export async function readNodeStates(
  context: Context,
  profiles: KubeObject[],
  query: Query,
): Promise<Read<NodeStates>> {
  const states = new Map(profiles.map((profile) => [refKey(refOf(profile)), new Map<string, string>()]));
  const scan = await context.cluster.scan(NODE_STATUS, query, (status) => {
    const labels = status.metadata.labels ?? {};
    // v1.0.0 moved both fields, without a new API version.
    const node =
      stringAt(status, 'spec', 'nodeName') ?? stringAt(status, 'nodeName') ?? labels['spo.x-k8s.io/node-name'];
    const state = stringAt(status, 'status', 'status') ?? stringAt(status, 'status') ?? labels[STATE_LABEL];
    if (node) states.get(refKey(profileOf(status, node)))?.set(node, state ?? 'Pending');
  });
  return scan.known ? known((profile) => states.get(refKey(refOf(profile))) ?? new Map()) : unknownLike(scan);
}

/** An orphaning delete strips the owner, and leaves the name and the labels. */
function profileOf(status: KubeObject, node: string): Ref {
  const { name, labels } = status.metadata;
  const kind = labels?.['spo.x-k8s.io/profile-kind'] ?? '';
  return controllerOf(status) ?? { ...refOf(status), kind, name: name.slice(0, -`-${node}`.length) };
}
