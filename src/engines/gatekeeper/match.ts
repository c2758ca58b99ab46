// `spec.match`, which constraints and mutators share, and a mutator's `spec.applyTo`.
import type { AdmissionRequest, Match } from '../../model/admission.ts';
import { at, isRecord, listAt, recordAt, stringAt, stringsAt } from '../../model/json.ts';
import type { Kind } from '../../model/kinds.ts';
import { failedTerm, formatTerm, termsOf } from '../../model/labels.ts';
import type { KubeObject, LabelSelector, Labels, Metadata } from '../../model/object.ts';
import { apiVersionOf } from '../../model/ref.ts';
import { listed } from '../../model/wording.ts';

export type GroupVersionKind = { group: string; version: string; kind: string };

type Target = Kind & {
  metadata: Metadata;
  isNamespace: boolean;
  /** The object's namespace or, for a Namespace, its name. Other cluster-scoped objects have none. */
  namespace?: string;
  namespaceLabels?: Labels;
};

/** A star counts only at the start or the end. */
export function matchesWildcard(pattern: string, text: string): boolean {
  const core = pattern.replace(/^\*/, '').replace(/\*$/, '');
  if (pattern.startsWith('*')) return pattern.endsWith('*') ? text.includes(core) : text.endsWith(core);
  return pattern.endsWith('*') ? text.startsWith(core) : text === pattern;
}

export function allows(values: string[], value: string): boolean {
  return values.length === 0 || values.includes('*') || values.includes(value);
}

export function coversKind(policy: KubeObject, { group, kind }: Kind): boolean {
  const entries = listAt(policy, 'spec', 'match', 'kinds');
  return (
    entries.length === 0 ||
    entries.some((entry) => allows(stringsAt(entry, 'apiGroups'), group) && allows(stringsAt(entry, 'kinds'), kind))
  );
}

/** Each gives the reason for a miss, or nothing. They are in Gatekeeper's own order. */
const TESTS: ((match: unknown, target: Target) => string | false | undefined)[] = [
  (match, { isNamespace, namespace }) => {
    const scope = stringAt(match, 'scope');
    return scope === (namespace && !isNamespace ? 'Cluster' : 'Namespaced') && `match.scope is ${scope}`;
  },
  (match, { namespace }) => {
    const patterns = stringsAt(match, 'namespaces');
    if (!namespace || patterns.length === 0 || patterns.some((pattern) => matchesWildcard(pattern, namespace))) return;
    return `match.namespaces has ${listed(patterns)}, not ${namespace}`;
  },
  (match, { namespace }) => {
    const hit = namespace && stringsAt(match, 'excludedNamespaces').find((item) => matchesWildcard(item, namespace));
    return hit && `match.excludedNamespaces has ${hit}`;
  },
  (match, { metadata }) => {
    const failed = failedTerm(selectorAt(match, 'labelSelector'), metadata.labels);
    return failed && `the object fails match.labelSelector ${formatTerm(failed)}`;
  },
  (match, { namespace, namespaceLabels }) => {
    const failed = namespaceLabels && failedTerm(selectorAt(match, 'namespaceSelector'), namespaceLabels);
    return failed && `namespace ${namespace} fails match.namespaceSelector ${formatTerm(failed)}`;
  },
  (match, { metadata: { name, generateName = '' } }) => {
    const pattern = stringAt(match, 'name');
    if (!pattern || matchesWildcard(pattern, name)) return;
    return !(pattern.endsWith('*') && matchesWildcard(pattern, generateName)) && `match.name is ${pattern}`;
  },
  (match) => at(match, 'source') === 'Generated' && 'match.source is Generated, so it sees only expanded objects',
];

function selectorAt(match: unknown, field: string): LabelSelector {
  return recordAt(match, field);
}

/** A subresource such as `scale` or `exec` reaches Gatekeeper as an object of another kind. */
function kindSent({ resource, subresource, version }: AdmissionRequest): GroupVersionKind {
  return resource.subresources.find(({ name }) => name === subresource) ?? { ...resource, version };
}

function matchObject(policy: KubeObject, request: AdmissionRequest, object: KubeObject | null): Match {
  const { group, kind } = kindSent(request);
  if (!coversKind(policy, { group, kind })) {
    const named = listAt(policy, 'spec', 'match', 'kinds').flatMap((entry) => stringsAt(entry, 'kinds'));
    const reason = allows(named, kind)
      ? `match.kinds has ${kind} only in apiGroups other than "${group}"`
      : `match.kinds has ${listed(named)}, not ${kind}`;
    return { answer: 'no', reason };
  }
  const isNamespace = group === '' && kind === 'Namespace';
  const metadata = object && kind === request.resource.kind ? object.metadata : { name: request.name };
  const namespace = isNamespace ? metadata.name : request.resource.namespaced ? request.namespace : undefined;
  const ownLabels = isNamespace ? (metadata.labels ?? {}) : request.namespaceLabels;
  const target = { group, kind, metadata, isNamespace, namespace, namespaceLabels: namespace ? ownLabels : undefined };
  const match = at(policy, 'spec', 'match');
  for (const test of TESTS) {
    const reason = test(match, target);
    if (reason) return { answer: 'no', reason };
  }
  return namespace && !ownLabels && termsOf(selectorAt(match, 'namespaceSelector')).length > 0
    ? { answer: 'unknown', reason: `the labels of namespace ${namespace} are not known` }
    : { answer: 'yes', reason: `it matches this ${kind}` };
}

/** A constraint applies if the new object or the old one matches. */
export function matchConstraint(constraint: KubeObject, request: AdmissionRequest): Match {
  const current = matchObject(constraint, request, request.object ?? request.oldObject);
  if (current.answer === 'yes' || !request.oldObject) return current;
  const previous = matchObject(constraint, request, request.oldObject);
  return previous.answer === 'no' ? current : previous;
}

/** Unlike `match.kinds`, an entry of `applyTo` takes no wildcards. */
export function entryNames(entry: unknown, { group, version, kind }: GroupVersionKind): boolean {
  const has = (field: string, value: string): boolean => stringsAt(entry, field).includes(value);
  return isRecord(entry) && has('groups', group) && has('versions', version) && has('kinds', kind);
}

export function appliesTo(mutator: KubeObject, target: GroupVersionKind, operation: string): boolean {
  if (mutator.kind === 'AssignMetadata') return true;
  return listAt(mutator, 'spec', 'applyTo').some(
    (entry) => entryNames(entry, target) && allows(stringsAt(entry, 'operations'), operation),
  );
}

export function matchMutator(mutator: KubeObject, request: AdmissionRequest): Match {
  const { operation } = request;
  if (operation !== 'CREATE' && operation !== 'UPDATE') {
    return { answer: 'no', reason: `Gatekeeper does not mutate on ${operation}` };
  }
  const sent = kindSent(request);
  if (appliesTo(mutator, sent, operation)) return matchObject(mutator, request, request.object);
  const isNamed = listAt(mutator, 'spec', 'applyTo').some((entry) => entryNames(entry, sent));
  const reason = isNamed
    ? `applyTo.operations leaves out ${operation}`
    : `applyTo lacks ${apiVersionOf(sent)} ${sent.kind}`;
  return { answer: 'no', reason };
}
