import { podFieldMutability } from '../../../admission/pod-updates.ts';
import type { Path } from '../../../model/json.ts';
import type { Truth } from '../policy/truth.ts';

/** A difference that a patch makes to an object. `*` in the path is any element of a list. */
export type Write = {
  path: Path;
  /** `append` adds to a list and leaves its elements alone. */
  how: 'set' | 'append' | 'remove';
  /** False where it rests on something unknown. */
  isCertain: boolean;
  /** It comes from a `+(key)`. */
  ifAbsent?: boolean;
  /** It adds one more element each time, so even an object that has been patched changes again. */
  repeats?: boolean;
};

export type FrozenKind = 'Pod' | 'Job';

const FIXED_JOB_FIELDS = [
  'template',
  'selector',
  'completionMode',
  'podFailurePolicy',
  'backoffLimitPerIndex',
  'managedBy',
  'successPolicy',
];

/** The write, unless the object is known to have its value already. */
export function writeUnless(isInPlace: Truth, path: Path, how: Write['how'] = 'set'): Write[] {
  return isInPlace ? [] : [{ path, how, isCertain: isInPlace === false }];
}

/** The writes of a patch that runs only if a condition holds. */
export function provided(holds: Truth, writes: Write[]): Write[] {
  if (holds === false) return [];
  return holds ? writes : writes.map((write) => ({ ...write, isCertain: false }));
}

/** Whether the API server refuses an UPDATE that makes this write. */
export function isRefused(kind: FrozenKind, { path, how }: Write): boolean {
  const [root, field] = path;
  // A variable in place of the field could stand for any.
  if (field === undefined || String(field).includes('{{')) return false;
  if (kind === 'Job') return root === 'spec' && FIXED_JOB_FIELDS.includes(String(field));
  // These change through their own subresource, on which a rule for Pod runs too.
  if (field === 'ephemeralContainers') return false;
  const mutability = podFieldMutability(path);
  if (mutability === 'if-appended') return how !== 'append';
  return mutability === 'if-removed' ? how !== 'remove' : mutability === 'immutable';
}

/** `spec.containers[*].env`. */
export function fieldName({ path }: Write): string {
  const isElement = (key: string | number): boolean => /^(\d+|[*-]|\{\{…\}\})$/.test(String(key));
  const end = path.findLastIndex((key) => !isElement(key)) + 1;
  return path
    .slice(0, end)
    .map((key) => (isElement(key) ? '[*]' : `.${key}`))
    .join('')
    .slice(1);
}
