import { isRecord, type JsonRecord, listAt, recordAt } from '../../../model/json.ts';
import { CRD, isKind, kindKey, kindOf, SECRET } from '../../../model/kinds.ts';
import type { KubeObject, Labels, Metadata } from '../../../model/object.ts';
import { REDACTED } from '../../../model/redaction.ts';
import { namesCredential, scrubText } from './scrub.ts';

/** Deployment tools keep a copy of the whole object in these. */
const COPIES = /last-applied|\/original$|\/applied$/;
/** Annotations that checks read, and that may be long or structured. */
const READ_BY_CHECKS =
  /^([\w.-]+\.)?(kyverno\.io|gatekeeper\.sh|cert-manager\.io|helm\.sh|security\.(alpha|beta)\.kubernetes\.io)\/|^argocd\.argoproj\.io\/tracking-id$|^policy-doctor/;

function without(record: JsonRecord, ...keys: string[]): JsonRecord {
  return Object.fromEntries(Object.entries(record).filter(([key]) => !keys.includes(key)));
}

/** Anything may be written in an annotation, so only those that are short and plain are kept as they are. */
export function safeAnnotations(annotations: JsonRecord, ofSecret = false): Labels {
  const safe = (key: string, value: unknown): string => {
    if (typeof value !== 'string') return typeof value === 'object' ? REDACTED : String(value);
    if (value === 'true' || value === 'false') return value;
    if (READ_BY_CHECKS.test(key) && !/"env"|\benv:/.test(value)) return scrubText(value);
    const isPlain = value.length <= 256 && !/\n|\{\s*\\?"|[A-Z]{2}=/.test(value);
    return isPlain && !ofSecret && !namesCredential(key) ? scrubText(value) : REDACTED;
  };
  const kept = Object.entries(annotations).filter(([key]) => !COPIES.test(key));
  return Object.fromEntries(kept.map(([key, value]) => [key, safe(key, value)]));
}

/** Who wrote when, to which top-level fields, and who owns each finalizer. Deeper keys can hold values. */
function ownership({ fieldsV1, ...entry }: NonNullable<Metadata['managedFields']>[number]): JsonRecord {
  const fields: JsonRecord = Object.fromEntries(Object.keys(fieldsV1 ?? {}).map((key) => [key, {}]));
  const finalizers = recordAt(fieldsV1, 'f:metadata')['f:finalizers'];
  if (finalizers) fields['f:metadata'] = { 'f:finalizers': finalizers };
  return { ...entry, fieldsV1: fields };
}

export function safeMetadata(object: KubeObject): JsonRecord {
  const { annotations, managedFields } = object.metadata;
  return {
    ...object.metadata,
    annotations: annotations && safeAnnotations(annotations, isKind(object, SECRET)),
    managedFields: managedFields?.map(ownership),
  };
}

/** All but the type and metadata, less what is secret as a whole, or large and never read. */
export function bodyOf(object: KubeObject): JsonRecord {
  const { apiVersion: _version, kind: _kind, metadata: _metadata, ...body }: JsonRecord = object;
  const spec = recordAt(body, 'spec');
  switch (kindKey(kindOf(object))) {
    case 'Secret':
      return body.type ? { type: body.type } : {};
    case 'ConfigMap':
      return without(body, 'binaryData');
    case 'Node':
      return body.status ? { ...body, status: without(recordAt(body, 'status'), 'images') } : body;
    case 'UpdateRequest.kyverno.io':
      return body.spec ? { ...body, spec: without(spec, 'context') } : body;
    case kindKey(CRD): {
      // These schemas tell whether a mutator can be limited to CREATE.
      if (spec.group === 'mutations.gatekeeper.sh') return body;
      const versions = listAt(spec, 'versions').map((entry) => (isRecord(entry) ? without(entry, 'schema') : entry));
      return body.spec ? { ...body, spec: { ...spec, versions } } : body;
    }
    default:
      return body;
  }
}
