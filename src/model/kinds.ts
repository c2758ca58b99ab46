import type * as k8s from '@kubernetes/client-node';
import type { BuiltIn, KubeObject } from './object.ts';
import { groupOf } from './ref.ts';

/** A kind without a version or a scope: those come from discovery. `T` is the type of its objects. */
export type Kind<T extends KubeObject = KubeObject> = { group: string; kind: string; readonly objects?: T };

export function defineKind<T extends KubeObject = KubeObject>(group: string, kind: string): Kind<T> {
  return { group, kind };
}

export function kindOf(item: { apiVersion: string; kind: string }): Kind {
  return defineKind(groupOf(item.apiVersion), item.kind);
}

/** `Pod`, `Deployment.apps`. */
export function kindKey({ group, kind }: Kind): string {
  return group ? `${kind}.${group}` : kind;
}

export function isKind<T extends KubeObject>(item: KubeObject, kind: Kind<T>): item is T {
  return item.kind === kind.kind && groupOf(item.apiVersion) === kind.group;
}

export type Pod = BuiltIn<k8s.V1Pod>;
export type Node = BuiltIn<k8s.V1Node>;
export type Namespace = BuiltIn<k8s.V1Namespace>;
export type Service = BuiltIn<k8s.V1Service>;
export type ConfigMap = BuiltIn<k8s.V1ConfigMap>;
export type Secret = BuiltIn<k8s.V1Secret>;
export type Event = BuiltIn<k8s.CoreV1Event>;
export type Deployment = BuiltIn<k8s.V1Deployment>;
export type ReplicaSet = BuiltIn<k8s.V1ReplicaSet>;
export type DaemonSet = BuiltIn<k8s.V1DaemonSet>;
export type StatefulSet = BuiltIn<k8s.V1StatefulSet>;
export type Job = BuiltIn<k8s.V1Job>;
export type EndpointSlice = BuiltIn<k8s.V1EndpointSlice>;
export type NetworkPolicy = BuiltIn<k8s.V1NetworkPolicy>;
export type Lease = BuiltIn<k8s.V1Lease>;
export type ApiService = BuiltIn<k8s.V1APIService>;
export type Crd = BuiltIn<k8s.V1CustomResourceDefinition>;
/** A mutating configuration has every field of a validating one. */
export type WebhookConfiguration = BuiltIn<k8s.V1MutatingWebhookConfiguration>;

const ADMISSION = 'admissionregistration.k8s.io';

export const POD = defineKind<Pod>('', 'Pod');
export const NODE = defineKind<Node>('', 'Node');
export const NAMESPACE = defineKind<Namespace>('', 'Namespace');
export const SERVICE = defineKind<Service>('', 'Service');
export const SERVICE_ACCOUNT = defineKind('', 'ServiceAccount');
export const CONFIG_MAP = defineKind<ConfigMap>('', 'ConfigMap');
export const SECRET = defineKind<Secret>('', 'Secret');
export const EVENT = defineKind<Event>('', 'Event');
export const DEPLOYMENT = defineKind<Deployment>('apps', 'Deployment');
export const REPLICA_SET = defineKind<ReplicaSet>('apps', 'ReplicaSet');
export const DAEMON_SET = defineKind<DaemonSet>('apps', 'DaemonSet');
export const STATEFUL_SET = defineKind<StatefulSet>('apps', 'StatefulSet');
export const JOB = defineKind<Job>('batch', 'Job');
export const CRON_JOB = defineKind('batch', 'CronJob');
export const ENDPOINT_SLICE = defineKind<EndpointSlice>('discovery.k8s.io', 'EndpointSlice');
export const NETWORK_POLICY = defineKind<NetworkPolicy>('networking.k8s.io', 'NetworkPolicy');
export const LEASE = defineKind<Lease>('coordination.k8s.io', 'Lease');
export const API_SERVICE = defineKind<ApiService>('apiregistration.k8s.io', 'APIService');
export const CRD = defineKind<Crd>('apiextensions.k8s.io', 'CustomResourceDefinition');
export const MUTATING_WEBHOOKS = defineKind<WebhookConfiguration>(ADMISSION, 'MutatingWebhookConfiguration');
export const VALIDATING_WEBHOOKS = defineKind<WebhookConfiguration>(ADMISSION, 'ValidatingWebhookConfiguration');
export const VALIDATING_POLICY = defineKind(ADMISSION, 'ValidatingAdmissionPolicy');
export const VALIDATING_BINDING = defineKind(ADMISSION, 'ValidatingAdmissionPolicyBinding');
export const MUTATING_POLICY = defineKind(ADMISSION, 'MutatingAdmissionPolicy');
export const MUTATING_BINDING = defineKind(ADMISSION, 'MutatingAdmissionPolicyBinding');
