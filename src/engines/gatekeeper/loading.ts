// Whether Gatekeeper's pods have loaded a template, a constraint or a mutator.
import type { Context } from '../../model/check.ts';
import { resourceOf } from '../../model/cluster.ts';
import { collect, groupBy, unique } from '../../model/collections.ts';
import { at, listAt, numberAt, stringAt } from '../../model/json.ts';
import { defineKind, type Pod } from '../../model/kinds.ts';
import { isDeleting, type KubeObject } from '../../model/object.ts';
import { groupOf } from '../../model/ref.ts';
import { clipped } from '../../model/wording.ts';
import { isServing, performs, readInstall } from './install.ts';
import { allTemplates, CONSTRAINTS, constraintKindOf, MUTATIONS } from './policies.ts';

export type Loading = {
  /** What live pods say of the current generation or, if none has spoken, what former pods said. */
  errors: string[];
  /** The ready pods behind the webhook, and of those, the ones that run it and the ones that say nothing. */
  serving: Pod[];
  loaded: Pod[];
  silent: Pod[];
  /** Names in `byPod` that are not ready pods. */
  strangers: string[];
  /** No pod copies statuses to `byPod`, and the originals could not be read. */
  isFrozen: boolean;
};

const LABEL = 'internal.gatekeeper.sh/';

type Family = { statusKind: string; label: string; copiedBy: string };

const TEMPLATES: Family = {
  statusKind: 'ConstraintTemplatePodStatus',
  label: 'constrainttemplate',
  copiedBy: 'status',
};

const FAMILIES: Record<string, Family> = {
  [CONSTRAINTS]: { statusKind: 'ConstraintPodStatus', label: 'constraint', copiedBy: 'status' },
  [MUTATIONS]: { statusKind: 'MutatorPodStatus', label: 'mutator', copiedBy: 'mutation-status' },
};

export async function loadingOf(context: Context, policy: KubeObject): Promise<Loading> {
  const install = await context.derive(readInstall);
  const group = groupOf(policy.apiVersion);
  const family = FAMILIES[group] ?? TEMPLATES;
  const copied = listAt(policy, 'status', 'byPod');
  const isCopying = install.pods.length === 0 || install.pods.some((pod) => performs(pod.spec, family.copiedBy));
  const originals = isCopying ? undefined : await context.derive(podStatuses, family.statusKind, family.label);
  const key = `${family === TEMPLATES ? '' : policy.kind}/${policy.metadata.name}`;
  const entries = (originals?.get(key)?.map((object) => at(object, 'status')) ?? copied).filter((entry) =>
    isCurrent(entry, policy),
  );

  const live = new Set(install.pods.map(({ metadata }) => metadata.name));
  const byPod = new Map(entries.map((entry) => [idOf(entry), entry]));
  const ofLivePods = entries.filter((entry) => live.has(idOf(entry)));
  const serving = ((group === MUTATIONS ? install.mutation : install.validation)?.backend?.pods ?? []).filter(
    isServing,
  );
  const runs = (entry: unknown): boolean =>
    entry !== undefined && (family === TEMPLATES ? errorsOf(entry).length === 0 : at(entry, 'enforced') === true);
  return {
    errors: unique((ofLivePods.length > 0 ? ofLivePods : entries).flatMap(errorsOf)),
    serving,
    loaded: serving.filter(({ metadata }) => runs(byPod.get(metadata.name))),
    silent: serving.filter(({ metadata }) => !byPod.has(metadata.name)),
    strangers: copied.map(idOf).filter((id) => !live.has(id)),
    isFrozen: !isCopying && !originals,
  };
}

function idOf(entry: unknown): string {
  return stringAt(entry, 'id') ?? '';
}

function isCurrent(entry: unknown, { metadata: { generation, uid } }: KubeObject): boolean {
  const owner = ['constraintUID', 'templateUID', 'mutatorUID'].map((field) => stringAt(entry, field)).find(Boolean);
  const observed = numberAt(entry, 'observedGeneration');
  return (!owner || !uid || owner === uid) && (!observed || !generation || observed >= generation);
}

function errorsOf(entry: unknown): string[] {
  return listAt(entry, 'errors').map((error) =>
    clipped(
      [stringAt(error, 'code') || stringAt(error, 'type'), stringAt(error, 'message')].filter(Boolean).join(': '),
    ),
  );
}

/** The live pods' own status objects, by `KIND/NAME`. Those of dead pods can run to tens of thousands. */
async function podStatuses(
  context: Context,
  name: string,
  label: string,
): Promise<Map<string, KubeObject[]> | undefined> {
  const kind = defineKind('status.gatekeeper.sh', name);
  if (!resourceOf(context.cluster.discovery, kind)) return undefined;
  const { namespace, pods } = await context.derive(readInstall);
  const values = pods.map(({ metadata }) => metadata.name);
  const labels = { matchExpressions: [{ key: `${LABEL}pod`, operator: 'In', values }] };
  const read = await context.cluster.list(kind, { namespace, labels });
  if (!read.known) return undefined;
  return groupBy(read.value, ({ metadata }) =>
    ['kind', 'name'].map((part) => metadata.labels?.[`${LABEL}${label}-${part}`] ?? '').join('/'),
  );
}

/** Those with an error are left out: they get no CRD for that reason. */
export async function templatesWithoutCrd(context: Context): Promise<KubeObject[]> {
  const { resources, complete, failed } = context.cluster.discovery;
  if (!complete || failed.some(({ group }) => group === CONSTRAINTS)) return [];
  const served = new Set(resources.filter(({ group }) => group === CONSTRAINTS).map(({ kind }) => kind));
  return collect(await context.derive(allTemplates), async (template) => {
    if (served.has(constraintKindOf(template)) || isDeleting(template)) return [];
    return (await loadingOf(context, template)).errors.length > 0 ? [] : [template];
  });
}

/** When its spec was last written, as far as the object shows. */
export function changedAt({ metadata }: KubeObject): string | undefined {
  const writes = (metadata.managedFields ?? []).filter(({ fieldsV1 }) => at(fieldsV1, 'f:spec') !== undefined);
  return [metadata.creationTimestamp ?? '', ...writes.map(({ time }) => time ?? '')].sort().at(-1);
}
