import { getHeapStatistics } from 'node:v8';
import { UserError } from '../../../model/errors.ts';

export const MIB = 1024 * 1024;

export const LIMITS = {
  /** Of one file or archive, after decompression. */
  fileBytes: 16 * 1024 * MIB,
  /** Of one object or one line. etcd stores at most 1.5 MiB. */
  objectCharacters: 32 * MIB,
  nesting: 200,
  idleLines: 1_000_000,
  /** Values that YAML aliases may add to one document. */
  aliasedValues: 1_000_000,
  /** Checked once this much has come out. */
  compressionRatioAfter: 16 * MIB,
  compressionRatio: 600,
  archivesInArchives: 3,
  files: 1_000_000,
};

/** Where something was read. */
export type Place = { file: string; line?: number };

export function inputError({ file, line }: Place, cause: string, nextStep: string): UserError {
  return new UserError(`${file}${line ? `:${line}` : ''}: ${cause}`, nextStep);
}

export const SAVE_AGAIN = 'Save the objects again with kubectl get -o yaml, or with kubectl policy-doctor snapshot.';

export function overLimit(place: Place, cause: string): UserError {
  return inputError(place, cause, 'No real cluster gives such a file. Check where it came from.');
}

export function tooLarge(place: Place): UserError {
  return overLimit(place, `one object or line is over the limit of ${LIMITS.objectCharacters / MIB} MiB`);
}

export function tooDeep(place: Place): UserError {
  return overLimit(place, `nesting is over the limit of ${LIMITS.nesting} levels`);
}

/** Stops with a message while there is still room to print one. */
export function requireMemory(file: string): void {
  const { used_heap_size: used, heap_size_limit: limit } = getHeapStatistics();
  // The limit counts the young generation, in which nothing can stay.
  if (used < (limit - 48 * MIB) * 0.85) return;
  throw inputError(
    { file },
    `its objects need more than the ${Math.round(limit / MIB)} MiB of memory that Node allows`,
    'Allow more with NODE_OPTIONS=--max-old-space-size=8192, or give fewer files.',
  );
}
