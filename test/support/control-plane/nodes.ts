import type { Pod } from '../../../src/model/kinds.ts';
import { minutesAgo, node } from '../objects.ts';
import type { Api } from './api.ts';

/** Writes what the node controller would: the nodes are Unknown and tainted, and their pods are not Ready. */
export async function loseNodes(api: Api, names: string[]): Promise<void> {
  for (const name of names) {
    const lost = node(name, { ready: false });
    await api.patchStatus(lost, lost.status);
    await api.patch(lost, { spec: lost.spec });
  }
  for (const pod of await api.list<Pod>('v1', 'Pod')) {
    if (!names.includes(pod.spec?.nodeName ?? '')) continue;
    const others = pod.status?.conditions?.filter(({ type }) => type !== 'Ready') ?? [];
    const notReady = { type: 'Ready', status: 'False', lastTransitionTime: minutesAgo(120) };
    await api.patchStatus(pod, { conditions: [...others, notReady] });
  }
}
