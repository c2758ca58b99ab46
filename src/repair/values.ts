// Comparing and editing JSON as the API server would.
import { isDeepStrictEqual } from 'node:util';
import type { Edit, Guard, Patch } from '../model/fix.ts';
import { at, isRecord, type JsonRecord, type Path, stringAt } from '../model/json.ts';
import type { KubeObject } from '../model/object.ts';
import { refOf } from '../model/ref.ts';

/** The server drops empty lists and maps from built-in kinds, so they count as absent. */
function withoutEmpties(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map(withoutEmpties) : undefined;
  if (!isRecord(value)) return value ?? undefined;
  const entries = Object.entries(value)
    .map(([key, member]) => [key, withoutEmpties(member)])
    .filter(([, member]) => member !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

export function isSame(a: unknown, b: unknown): boolean {
  return isDeepStrictEqual(withoutEmpties(a), withoutEmpties(b));
}

const SET_BY_SERVER = ['uid', 'resourceVersion', 'generation', 'creationTimestamp', 'managedFields', 'selfLink'];

/** The object as someone would create it. */
export function contentOf(object: KubeObject): KubeObject {
  const { status: _, ...rest } = object as KubeObject & JsonRecord;
  const kept = Object.entries(object.metadata).filter(([key]) => !SET_BY_SERVER.includes(key));
  return { ...rest, metadata: { ...Object.fromEntries(kept), name: object.metadata.name } };
}

/** A copy with one edit made, whatever was there before. Undefined if the path's parent does not exist. */
export function edited<T>(root: T, { path, before, after }: Edit): T | undefined {
  const copy = structuredClone(root);
  const parent = at(copy, ...path.slice(0, -1));
  const key = path.at(-1) ?? '';
  if (Array.isArray(parent)) {
    const added = after === undefined ? [] : [after];
    parent.splice(key === '-' ? parent.length : Number(key), before === undefined ? 0 : 1, ...added);
  } else if (!isRecord(parent)) return undefined;
  else if (after === undefined) delete parent[key];
  else parent[key] = after;
  return copy;
}

/** The guarded patch that turns `live` into `wanted`, and touches nothing else. */
export function patchBetween(live: KubeObject, wanted: KubeObject): Patch {
  const edits: Edit[] = [];
  const guards: Guard[] = [];
  const compare = (path: Path, before: unknown, after: unknown): void => {
    if (isDeepStrictEqual(before, after)) return;
    if (isRecord(before) && isRecord(after)) {
      for (const key of Object.keys({ ...before, ...after })) compare([...path, key], at(before, key), at(after, key));
    } else if (areMatchingLists(before, after)) {
      before.forEach((element, index) => {
        if (isDeepStrictEqual(element, at(after, index))) return;
        // An index means the same element only while its name, or else all of it, is the same.
        const name = stringAt(element, 'name');
        guards.push(
          name ? { path: [...path, index, 'name'], value: name } : { path: [...path, index], value: element },
        );
        compare([...path, index], element, at(after, index));
      });
    } else edits.push({ path, before, after });
  };
  compare([], live, wanted);
  return { type: 'patch', target: refOf(live), uid: live.metadata.uid, edits, guards };
}

function areMatchingLists(before: unknown, after: unknown): before is JsonRecord[] {
  if (!Array.isArray(before) || !Array.isArray(after)) return false;
  return before.length === after.length && [...before, ...after].every(isRecord);
}
