import type { Resource, Subresource } from '../../model/cluster.ts';

// One kind a line: its name, `*` if it is cluster-scoped, `!` if it can only be created, short names, /subresources.
// Each key is a group and its served versions, the preferred one first.
const TABLE: Record<string, string[]> = {
  '/v1': [
    'Binding !',
    'ConfigMap cm',
    'Endpoints ep',
    'Event ev',
    'LimitRange limits',
    'Namespace * ns /finalize /status',
    'Node * no /proxy /status',
    'PersistentVolume * pv /status',
    'PersistentVolumeClaim pvc /status',
    'Pod po /attach /binding /ephemeralcontainers /eviction /exec /log /portforward /proxy /resize /status',
    'PodTemplate',
    'ReplicationController rc /scale /status',
    'ResourceQuota quota /status',
    'Secret',
    'Service svc /proxy /status',
    'ServiceAccount sa /token',
  ],
  'apiregistration.k8s.io/v1': ['APIService * /status'],
  'apps/v1': [
    'ControllerRevision',
    'DaemonSet ds /status',
    'Deployment deploy /scale /status',
    'ReplicaSet rs /scale /status',
    'StatefulSet sts /scale /status',
  ],
  'events.k8s.io/v1': ['Event ev'],
  'authentication.k8s.io/v1': ['SelfSubjectReview * !', 'TokenReview * !'],
  'authorization.k8s.io/v1': [
    'LocalSubjectAccessReview !',
    'SelfSubjectAccessReview * !',
    'SelfSubjectRulesReview * !',
    'SubjectAccessReview * !',
  ],
  'autoscaling/v2,v1': ['HorizontalPodAutoscaler hpa /status'],
  'batch/v1': ['CronJob cj /status', 'Job /status'],
  'certificates.k8s.io/v1': ['CertificateSigningRequest * csr /approval /status'],
  'networking.k8s.io/v1': ['Ingress ing /status', 'IngressClass *', 'NetworkPolicy netpol'],
  'policy/v1': ['PodDisruptionBudget pdb /status'],
  'rbac.authorization.k8s.io/v1': ['ClusterRole *', 'ClusterRoleBinding *', 'Role', 'RoleBinding'],
  'storage.k8s.io/v1': [
    'CSIDriver *',
    'CSINode *',
    'CSIStorageCapacity',
    'StorageClass * sc',
    'VolumeAttachment * /status',
  ],
  'admissionregistration.k8s.io/v1': [
    'MutatingWebhookConfiguration *',
    'ValidatingAdmissionPolicy * /status',
    'ValidatingAdmissionPolicyBinding *',
    'ValidatingWebhookConfiguration *',
  ],
  'apiextensions.k8s.io/v1': ['CustomResourceDefinition * crd crds /status'],
  'scheduling.k8s.io/v1': ['PriorityClass * pc'],
  'coordination.k8s.io/v1': ['Lease'],
  'node.k8s.io/v1': ['RuntimeClass *'],
  'discovery.k8s.io/v1': ['EndpointSlice'],
  'flowcontrol.apiserver.k8s.io/v1': ['FlowSchema * /status', 'PriorityLevelConfiguration * /status'],
};

/** Subresources whose requests carry another kind than their parent. */
const CARRIED: Record<string, { group: string; kind: string }> = {
  attach: { group: '', kind: 'PodAttachOptions' },
  binding: { group: '', kind: 'Binding' },
  eviction: { group: 'policy', kind: 'Eviction' },
  exec: { group: '', kind: 'PodExecOptions' },
  portforward: { group: '', kind: 'PodPortForwardOptions' },
  scale: { group: 'autoscaling', kind: 'Scale' },
  token: { group: 'authentication.k8s.io', kind: 'TokenRequest' },
};

export const STORED_VERBS = ['create', 'delete', 'deletecollection', 'get', 'list', 'patch', 'update', 'watch'];

export function pluralOf(kind: string): string {
  const word = kind.toLowerCase();
  if (/[^aeiou]y$/.test(word)) return `${word.slice(0, -1)}ies`;
  if (/(ss|us|x|ch|sh)$/.test(word)) return `${word}es`;
  return word.endsWith('s') ? word : `${word}s`;
}

export function subresourceOf(name: string, { group, version, kind }: Omit<Subresource, 'name'>): Subresource {
  if (name === 'proxy') return { name, group, version, kind: `${kind}ProxyOptions` };
  const carried = CARRIED[name];
  return carried ? { name, version: 'v1', ...carried } : { name, group, version, kind };
}

function parseRow(groupVersions: string, row: string): Resource {
  const [group = '', versionList = ''] = groupVersions.split('/');
  const versions = versionList.split(',');
  const [kind = '', ...words] = row.split(' ');
  const parent = { group, version: versions[0] ?? '', kind };
  return {
    ...parent,
    versions,
    plural: pluralOf(kind),
    singular: kind.toLowerCase(),
    shortNames: words.filter((word) => /^\w/.test(word)),
    namespaced: !words.includes('*'),
    verbs: words.includes('!') ? ['create'] : STORED_VERBS,
    subresources: words.filter((word) => word.startsWith('/')).map((word) => subresourceOf(word.slice(1), parent)),
  };
}

/** What a stock API server serves. */
export function builtInResources(): Resource[] {
  return Object.entries(TABLE).flatMap(([groupVersions, rows]) => rows.map((row) => parseRow(groupVersions, row)));
}
