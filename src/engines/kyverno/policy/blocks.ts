import { serviceAccount } from '../../../admission/requesters.ts';
import {
  at,
  isRecord,
  type JsonRecord,
  listAt,
  type Path,
  recordAt,
  stringAt,
  stringsAt,
} from '../../../model/json.ts';
import { type KindSelector, parseKind } from './kind-selector.ts';

export type Subject = { type: 'user' | 'group'; name: string };

/** One block of a rule's `match` or `exclude`. Every field that is not empty must hold. */
export type Block = {
  /** From the rule: `['match', 'any', 0]`. */
  path: Path;
  kinds: (KindSelector & { text: string })[];
  operations: string[];
  names: string[];
  namespaces: string[];
  annotations: JsonRecord;
  selector?: JsonRecord;
  namespaceSelector?: JsonRecord;
  subjects: Subject[];
  roles: string[];
  clusterRoles: string[];
};

/** `inline` is the older form: one block, with neither `any` nor `all`. */
export type Blocks = { form: 'any' | 'all' | 'inline'; blocks: Block[] };

export function subjectOf(entry: unknown): Subject {
  const [kind, name = '', namespace = ''] = ['kind', 'name', 'namespace'].map((key) => stringAt(entry, key));
  if (kind === 'Group') return { type: 'group', name };
  return { type: 'user', name: kind === 'ServiceAccount' ? serviceAccount(namespace, name).user : name };
}

function blockAt(holder: unknown, path: Path): Block {
  const block = at(holder, ...path);
  const resources = recordAt(block, 'resources');
  const { name, selector, namespaceSelector } = resources;
  return {
    path,
    kinds: stringsAt(resources, 'kinds').map((text) => ({ text, ...parseKind(text) })),
    operations: stringsAt(resources, 'operations'),
    names: typeof name === 'string' && name ? [name] : stringsAt(resources, 'names'),
    namespaces: stringsAt(resources, 'namespaces'),
    annotations: recordAt(resources, 'annotations'),
    selector: isRecord(selector) ? selector : undefined,
    namespaceSelector: isRecord(namespaceSelector) ? namespaceSelector : undefined,
    subjects: listAt(block, 'subjects').map(subjectOf),
    roles: stringsAt(block, 'roles'),
    clusterRoles: stringsAt(block, 'clusterRoles'),
  };
}

/** An empty block says nothing, so it is left out. */
export function blocksOf(holder: unknown, key: 'match' | 'exclude'): Blocks {
  const form = (['any', 'all'] as const).find((name) => listAt(holder, key, name).length > 0);
  const paths = form ? listAt(holder, key, form).map((_, index) => [key, form, index]) : [[key]];
  const blocks = paths.map((path) => blockAt(holder, path));
  const saysSomething = ({ path: _, ...fields }: Block): boolean =>
    Object.values(fields).some((field) => field && Object.keys(field).length > 0);
  return { form: form ?? 'inline', blocks: blocks.filter(saysSomething) };
}
