// A Secret's data must reach neither the journal nor the screen.
import type { Change } from './fix.ts';
import { type JsonRecord, type Path, recordAt } from './json.ts';
import type { KubeObject } from './object.ts';
import { REDACTED } from './redaction.ts';

const DATA_FIELDS = ['data', 'stringData'];
const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

export function isSecret({ apiVersion, kind }: { apiVersion: string; kind: string }): boolean {
  return apiVersion === 'v1' && kind === 'Secret';
}

export function isSecretData(path: Path): boolean {
  return DATA_FIELDS.includes(String(path[0])) || path.includes(LAST_APPLIED);
}

/** Deployment tools repeat the data in annotations of their own, so any that holds a value goes too. */
export function withoutSecretData(object: KubeObject): KubeObject {
  if (!isSecret(object)) return object;
  const { data: _data, stringData: _stringData, ...rest } = object as KubeObject & JsonRecord;
  const values = DATA_FIELDS.flatMap((field) => Object.values(recordAt(object, field)).map(String))
    .flatMap((value) => [value, Buffer.from(value, 'base64').toString()])
    .filter(Boolean);
  const annotations = Object.entries(object.metadata.annotations ?? {}).filter(
    ([key, text]) => key !== LAST_APPLIED && !values.some((value) => text.includes(value)),
  );
  return { ...rest, metadata: { ...object.metadata, annotations: Object.fromEntries(annotations) } };
}

export function concealed(change: Change): Change {
  if (!isSecret(change.target)) return change;
  if (change.type === 'create') return { ...change, object: withoutSecretData(change.object) };
  if (change.type !== 'patch') return change;
  const shown = (path: Path, value: unknown): unknown => (value !== undefined && isSecretData(path) ? REDACTED : value);
  return {
    ...change,
    edits: change.edits.map(({ path, before, after }) => ({
      path,
      before: shown(path, before),
      after: shown(path, after),
    })),
    guards: change.guards.map(({ path, value }) => ({ path, value: shown(path, value) })),
  };
}
