import type { Identity } from '../model/cluster.ts';

export function serviceAccount(namespace: string, name: string): Identity {
  return {
    user: `system:serviceaccount:${namespace}:${name}`,
    groups: ['system:serviceaccounts', `system:serviceaccounts:${namespace}`, 'system:authenticated'],
  };
}

export function kubelet(node: string): Identity {
  return { user: `system:node:${node}`, groups: ['system:nodes', 'system:authenticated'] };
}

const POD_CREATORS: Record<string, string> = {
  DaemonSet: 'daemon-set-controller',
  StatefulSet: 'statefulset-controller',
  Job: 'job-controller',
  CronJob: 'job-controller',
  ReplicationController: 'replication-controller',
};

/** Who creates the pods of a workload of this kind. */
export function podCreator(workloadKind: string): Identity {
  return serviceAccount('kube-system', POD_CREATORS[workloadKind] ?? 'replicaset-controller');
}
