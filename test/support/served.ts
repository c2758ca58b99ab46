// A webhook server as objects in memory.
import { authority } from './certificates.ts';
import * as build from './objects.ts';

export const CA = authority();

type Options = {
  /** `none` leaves it without pods. */
  state?: build.PodState | 'none';
  workload?: { kind: string; spec?: object };
  service?: build.ServiceOptions;
  /** What its controller was last told. */
  refusal?: string;
};

export function refusedWith(message: string) {
  const condition = { type: 'ReplicaFailure', status: 'True', reason: 'FailedCreate', message };
  return { status: { conditions: [{ ...condition, lastTransitionTime: build.minutesAgo(12) }] } };
}

export function noEndpoints(webhook: string): string {
  return `Internal error occurred: failed calling webhook "${webhook}": failed to call webhook: Post "https://x.y.svc:443/?timeout=10s": no endpoints available for service "x"`;
}

/** Its namespace, workload, pod, Service and EndpointSlice. */
export function served(namespace: string, name: string, options: Options = {}) {
  const { state = 'ready', workload = build.deployment(namespace, name), service, refusal } = options;
  const { spec } = workload.spec.template;
  const node = state === 'unschedulable' ? undefined : 'node-a';
  const pods =
    state === 'none' ? [] : [build.pod(namespace, `${name}-1`, { labels: { app: name }, spec, node, state })];
  const status = { replicas: pods.length, readyReplicas: Number(state === 'ready'), desiredNumberScheduled: 1 };
  return [
    build.namespace(namespace),
    build.merged(build.merged(workload, { status }), refusal ? refusedWith(refusal) : {}),
    ...pods,
    build.service(namespace, name, service),
    build.endpointSlice(namespace, name, pods),
  ];
}

/** A configuration with one webhook, `NAME.example.com`, that gates pods outside kube-system and its own namespace. */
export function gate(
  namespace: string,
  name: string,
  fields = {},
  configuration = build.validatingWebhooks,
  meta = {},
) {
  const webhook = build.webhook(`${name}.example.com`, {
    clientConfig: build.serviceClient(namespace, name, CA.caBundle),
    namespaceSelector: build.notInNamespaces('kube-system', namespace),
    ...fields,
  });
  return configuration(name, [webhook], { creationTimestamp: build.minutesAgo(600), ...meta });
}

export const GROUND = [
  build.node('node-a'),
  ...['default', 'kube-system', 'shop'].map((name) => build.namespace(name)),
];

/** The objects as they would be after a fix's patches and deletions. */
export function afterFix(objects, fix) {
  return objects.flatMap((original) => {
    const object = structuredClone(original);
    const isTarget = ({ target }) => target.kind === object.kind && target.name === object.metadata.name;
    const changes = fix.changes.filter(isTarget);
    for (const { path, after } of changes.flatMap(({ edits = [] }) => edits)) {
      path.slice(0, -1).reduce((parent, key) => parent[key], object)[path.at(-1)] = after;
    }
    return changes.some(({ type }) => type === 'delete') ? [] : [object];
  });
}
