// Workloads with everything that their controllers and kubelets would have written.
import { createHash } from 'node:crypto';
import type { Pod } from '../src/model/kinds.ts';
import type { KubeObject, Labels } from '../src/model/object.ts';
import * as build from '../test/support/objects.ts';

type Template = { namespace: string; name: string; labels?: Labels; spec?: Partial<build.PodSpec> };

export type Running = { pods: Pod[]; objects: KubeObject[] };

function digest(...parts: string[]): string {
  return createHash('sha256').update(parts.join('/')).digest('hex');
}

function uidOf(...parts: string[]): string {
  return digest(...parts).replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
}

let addresses = 0;

/** All of one length, as are the names of nodes and of a workload's pods, so that replicas can be copied. */
function nextAddress(): string {
  const host = addresses++;
  return `10.${128 + (host >> 14)}.${100 + ((host >> 7) & 127)}.${100 + (host & 127)}`;
}

function readyPods(owner: KubeObject, { namespace, spec }: Template, nodes: string[]): Pod[] {
  return nodes.map((node, index) => {
    const name = `${owner.metadata.name}-${index.toString(36).padStart(5, 'x')}`;
    const meta = { uid: uidOf(namespace, name), labels: owner.metadata.labels, ...build.ownedBy(owner) };
    const pod = build.pod(namespace, name, { ...meta, spec, node, state: 'ready', ip: nextAddress() });
    for (const container of pod.status?.containerStatuses ?? []) {
      container.imageID = `${container.image}@sha256:${digest(container.image)}`;
      container.containerID = `containerd://${digest(namespace, name, container.name)}`;
    }
    return pod;
  });
}

/** A Deployment, its ReplicaSet, and a ready pod for each entry of `nodes`. */
export function runningDeployment(template: Template, nodes: string[]): Running {
  const { namespace, name, labels, spec } = template;
  const replicas = nodes.length;
  const counts = { observedGeneration: 1, replicas, readyReplicas: replicas, availableReplicas: replicas };
  const conditions = [{ type: 'Available', status: 'True', lastTransitionTime: build.minutesAgo(30) }];
  const deployment = {
    ...build.deployment(namespace, name, { uid: uidOf(namespace, name), labels, spec, replicas }),
    status: { ...counts, updatedReplicas: replicas, conditions },
  };
  const hash = digest(name).slice(0, 10);
  const replicaSet = {
    ...build.replicaSet(namespace, `${name}-${hash}`, {
      uid: uidOf(namespace, name, hash),
      labels: { ...deployment.metadata.labels, 'pod-template-hash': hash },
      ...build.ownedBy(deployment),
      spec,
      replicas,
    }),
    status: counts,
  };
  const pods = readyPods(replicaSet, template, nodes);
  return { pods, objects: [deployment, replicaSet, ...pods] };
}

export function runningDaemonSet(template: Template, nodes: string[]): KubeObject[] {
  const { namespace, name, labels, spec } = template;
  const size = nodes.length;
  const scheduled = { desiredNumberScheduled: size, currentNumberScheduled: size, updatedNumberScheduled: size };
  const daemonSet = {
    ...build.daemonSet(namespace, name, { uid: uidOf(namespace, name), labels, spec }),
    status: { observedGeneration: 1, ...scheduled, numberReady: size, numberAvailable: size, numberMisscheduled: 0 },
  };
  return [daemonSet, ...readyPods(daemonSet, template, nodes)];
}

/** A running Deployment with a Service and its EndpointSlice. */
export function servedDeployment(template: Template, nodes: string[], serviceName = template.name): KubeObject[] {
  const { namespace, name } = template;
  const { pods, objects } = runningDeployment(template, nodes);
  const service = build.service(namespace, serviceName, { selector: { app: name } });
  return [...objects, service, build.endpointSlice(namespace, serviceName, pods)];
}
