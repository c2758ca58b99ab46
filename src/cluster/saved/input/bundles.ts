export type TypeName = { apiVersion: string; kind: string };

/** What a file's path says of it, in a collection that a tool made. */
export type Layout = {
  tool: 'must-gather' | 'troubleshoot' | 'cluster-info';
  /** The one namespace that was listed. */
  namespace?: string;
  /** For old support bundles, whose objects do not name their kind. */
  type?: TypeName;
};

const TROUBLESHOOT_TYPES = new Map(
  Object.entries({
    namespaces: 'v1 Namespace',
    nodes: 'v1 Node',
    pods: 'v1 Pod',
    services: 'v1 Service',
    events: 'v1 Event',
    configmaps: 'v1 ConfigMap',
    serviceaccounts: 'v1 ServiceAccount',
    deployments: 'apps/v1 Deployment',
    replicasets: 'apps/v1 ReplicaSet',
    statefulsets: 'apps/v1 StatefulSet',
    daemonsets: 'apps/v1 DaemonSet',
    jobs: 'batch/v1 Job',
    cronjobs: 'batch/v1 CronJob',
    leases: 'coordination.k8s.io/v1 Lease',
    endpointslices: 'discovery.k8s.io/v1 EndpointSlice',
    'network-policy': 'networking.k8s.io/v1 NetworkPolicy',
    'custom-resource-definitions': 'apiextensions.k8s.io/v1 CustomResourceDefinition',
  }),
);

const TROUBLESHOOT = /\/cluster-resources\/(?:custom-resources\/)?([^/]+?)(?:\/([^/]+))?\.(?:json|yaml)$/;
// A group is `core`, a built-in one without a dot, or a domain.
const MUST_GATHER =
  /\/cluster-scoped-resources\/|\/namespaces\/([^/]+)\/(?:(?:core|apps|batch|policy|autoscaling|[^/]+\.[^/]+)\/[^/]+(?:\/[^/]+)?|pods\/[^/]+\/[^/]+|\1)\.yaml$/;
const CLUSTER_INFO =
  /\/([^/]+)\/(?:events|replication-controllers|services|daemonsets|deployments|replicasets|pods)\.(?:json|yaml)$/;

export function layoutOf(fileName: string): Layout | undefined {
  const path = `/${fileName.replaceAll('\\', '/')}`;
  const [, folder, namespace] = TROUBLESHOOT.exec(path) ?? [];
  if (folder) {
    const [apiVersion, kind] = TROUBLESHOOT_TYPES.get(folder)?.split(' ') ?? [];
    return { tool: 'troubleshoot', namespace, type: apiVersion && kind ? { apiVersion, kind } : undefined };
  }
  const gathered = MUST_GATHER.exec(path);
  if (gathered) return { tool: 'must-gather', namespace: gathered[1] };
  const dumped = CLUSTER_INFO.exec(path);
  return dumped ? { tool: 'cluster-info', namespace: dumped[1] } : undefined;
}

const ONLY_IN_BUNDLES =
  /(?<=^|\/)(cluster-scoped-resources\/[^/]+\/|namespaces\/[^/]+\/core\/|cluster-resources\/(namespaces|nodes|pods\/[^/]+)\.json$)/;

/** The bundle's folder, if the path can only be a bundle's. A repository may have `namespaces/shop/shop.yaml` too. */
export function bundleRootOf(fileName: string): string | undefined {
  const match = ONLY_IN_BUNDLES.exec(fileName.replaceAll('\\', '/'));
  return match ? fileName.slice(0, match.index) : undefined;
}
