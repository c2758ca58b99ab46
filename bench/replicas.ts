// A pod with a status takes two requests and most of the time of a fill. So only the first of a workload's pods goes
// through the API server, and the rest are copies of its stored bytes, written straight into etcd.
import { randomUUID } from 'node:crypto';
import { stringAt } from '../src/model/json.ts';
import type { Pod } from '../src/model/kinds.ts';
import type { ControlPlane } from '../test/support/control-plane/control-plane.ts';

/** etcd allows 128. */
const PUTS_PER_TRANSACTION = 100;

const encode = (bytes: string): string => Buffer.from(bytes, 'latin1').toString('base64');

async function callEtcd({ etcd }: ControlPlane, method: string, body: unknown): Promise<unknown> {
  const response = await fetch(`${etcd.url}/v3/kv/${method}`, { method: 'POST', body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`etcd refused a ${method}: ${await response.text()}`);
  return response.json();
}

function keyOf({ etcd }: ControlPlane, { metadata }: Pod): string {
  return encode(`${etcd.prefix}/pods/${metadata.namespace}/${metadata.name}`);
}

/** All that tells one replica from another. */
function marksOf({ metadata, spec, status }: Pod, uid = metadata.uid): string[] {
  const containers = status?.containerStatuses?.map(({ containerID }) => containerID) ?? [];
  return [uid, metadata.name, spec?.nodeName, status?.podIP, ...containers].map(String);
}

function restamp(bytes: string, from: string[], to: string[]): string {
  return from.reduce((result, mark, index) => {
    const replacement = to[index];
    // Protobuf records the length of each string.
    if (replacement?.length !== mark.length) throw new Error(`${replacement} cannot take the place of ${mark}`);
    return result.replaceAll(mark, replacement);
  }, bytes);
}

/** Stores `replicas` as copies of `original`, which the API server has created. */
export async function storeReplicas(plane: ControlPlane, original: Pod, replicas: Pod[]): Promise<void> {
  const stored = stringAt(await callEtcd(plane, 'range', { key: keyOf(plane, original) }), 'kvs', 0, 'value');
  if (!stored) throw new Error(`etcd does not hold ${original.metadata.name}`);
  const bytes = Buffer.from(stored, 'base64').toString('latin1');
  const puts = replicas.map((pod) => {
    const value = encode(restamp(bytes, marksOf(original), marksOf(pod, randomUUID())));
    return { requestPut: { key: keyOf(plane, pod), value } };
  });
  while (puts.length > 0) await callEtcd(plane, 'txn', { success: puts.splice(0, PUTS_PER_TRANSACTION) });
}
