import type { AdmissionRequest, Match } from '../model/admission.ts';
import { failedTerm, formatTerm, NAME_LABEL, selects, termsOf } from '../model/labels.ts';
import type { LabelSelector, Labels } from '../model/object.ts';

const PASSES: Match = { answer: 'yes', reason: 'its selector matches' };

// These carry an object of their own, which has none of the parent's labels.
const UNLABELLED_SUBRESOURCES = ['binding', 'eviction', 'scale', 'token'];

export function matchNamespaceSelector(selector: LabelSelector | undefined, request: AdmissionRequest): Match {
  const isNamespace = request.resource.group === '' && request.resource.plural === 'namespaces';
  // A selector cannot exempt any other cluster-scoped object.
  if (!request.resource.namespaced && !isNamespace) return PASSES;

  const name = (isNamespace ? request.name : request.namespace) ?? '';
  const labels = isNamespace ? ownLabels(request) : request.namespaceLabels;
  // The name is a label too, so terms on it can be judged without reading the namespace.
  const decidable = termsOf(selector).filter((term) => labels || term.key === NAME_LABEL);
  const failed = failedTerm({ matchExpressions: decidable }, { ...labels, [NAME_LABEL]: name });
  if (failed) return { answer: 'no', reason: `namespace ${name} fails namespaceSelector ${formatTerm(failed)}` };
  if (decidable.length === termsOf(selector).length) return PASSES;
  return { answer: 'unknown', reason: `the labels of namespace ${name} are not known` };
}

function ownLabels({ operation, subresource, object, oldObject, namespaceLabels }: AdmissionRequest): Labels {
  if (!subresource && operation !== 'DELETE') return object?.metadata.labels ?? {};
  return namespaceLabels ?? oldObject?.metadata.labels ?? {};
}

export function matchObjectSelector(selector: LabelSelector | undefined, request: AdmissionRequest): Match {
  if (termsOf(selector).length === 0) return PASSES;
  if (request.operation === 'CONNECT') {
    return { answer: 'no', reason: 'a CONNECT request has no labels for its objectSelector' };
  }
  const candidates = UNLABELLED_SUBRESOURCES.includes(request.subresource ?? '')
    ? [{}]
    : [request.object, request.oldObject].flatMap((object) => (object ? [object.metadata.labels ?? {}] : []));
  if (candidates.some((labels) => selects(selector, labels))) return PASSES;
  const failed = failedTerm(selector, candidates[0]);
  return { answer: 'no', reason: `the object fails objectSelector ${failed ? formatTerm(failed) : ''}`.trim() };
}
