import type { KubeObject } from './object.ts';
import { controllerOf, describe } from './ref.ts';

/** Whoever writes an object from a source of its own, and so will take a hand edit back. */
export type Manager = {
  /** `Helm release kyverno/kyverno`. */
  name: string;
  /** When the edit is lost: `at its next upgrade`. */
  reverts: string;
  /** Where the lasting change goes. */
  source: string;
};

/** The most eager first: a controller reverts before GitOps does, and GitOps before Helm. */
export function managersOf(object: KubeObject): Manager[] {
  const { labels = {}, annotations = {}, managedFields = [] } = object.metadata;
  const wrote = (name: string): boolean => managedFields.some((entry) => entry.manager === name);
  const managers: Manager[] = [];

  const owner = controllerOf(object);
  if (owner) {
    const name = `${owner.kind} ${owner.name}`;
    managers.push({ name: `the controller of ${name}`, reverts: 'when it next reconciles', source: name });
  }

  const application =
    annotations['argocd.argoproj.io/tracking-id']?.split(':')[0] ?? labels['argocd.argoproj.io/instance'];
  if (application || wrote('argocd-controller') || wrote('argocd-application-controller')) {
    const name = application ? `Argo CD application ${application}` : 'Argo CD';
    managers.push({ name, reverts: 'at its next sync, or at once with self-heal', source: `the source of ${name}` });
  }

  for (const [tool, kind] of [
    ['kustomize', 'Kustomization'],
    ['helm', 'HelmRelease'],
  ]) {
    const flux = joined(labels[`${tool}.toolkit.fluxcd.io/namespace`], labels[`${tool}.toolkit.fluxcd.io/name`]);
    if (!flux && !wrote(`${tool}-controller`)) continue;
    const name = flux ? `Flux ${kind} ${flux}` : 'Flux';
    managers.push({ name, reverts: 'when it next reconciles', source: `the source of ${name}` });
  }

  const release = joined(annotations['meta.helm.sh/release-namespace'], annotations['meta.helm.sh/release-name']);
  if (release || wrote('helm') || labels['app.kubernetes.io/managed-by'] === 'Helm') {
    const name = release ? `Helm release ${release}` : 'Helm';
    managers.push({
      name,
      reverts: 'at its next upgrade',
      source: release ? `the values of ${name}` : 'its Helm values',
    });
  }
  return managers;
}

/** A sentence on where to repeat a change so that it lasts. */
export function lastingPlace(object: KubeObject): string {
  const [manager] = managersOf(object);
  if (!manager) return `Make the same change wherever ${describe(object)} is applied from.`;
  return `Make the same change in ${manager.source}, or it is lost ${manager.reverts}.`;
}

function joined(namespace: string | undefined, name: string | undefined): string | undefined {
  return name && namespace ? `${namespace}/${name}` : name;
}
