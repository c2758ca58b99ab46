// Replays a mutator on a stored object, as far as is needed to tell whether it would change it.
import { at, isRecord, listAt, stringAt } from '../../../model/json.ts';
import type { KubeObject } from '../../../model/object.ts';
import { parseLocation, type Step } from './location.ts';
import { type Sameness, sameOnceStored } from './sameness.ts';

/** Stands for a value that only Gatekeeper can compute. */
const COMPUTED = Symbol('computed');

/** `field` is the name of the field written, or of the list whose element is. */
export type Write = { field: string; before: unknown; after: unknown };

export type Mutator = {
  object: KubeObject;
  location: string;
  steps: Step[];
  /** By depth in `steps`: true if that much of the path must exist, false if it must not. */
  tests: Map<number, boolean>;
};

export function compileMutator(object: KubeObject): Mutator | undefined {
  const location = stringAt(object, 'spec', 'location') ?? '';
  const steps = parseLocation(location);
  const tests = listAt(object, 'spec', 'parameters', 'pathTests').map((test): [number, boolean] => [
    (parseLocation(stringAt(test, 'subPath') ?? '')?.length ?? 0) - 1,
    at(test, 'condition') === 'MustExist',
  ]);
  return steps && { object, location, steps, tests: new Map(tests) };
}

export function prunes({ object }: Mutator): boolean {
  return object.kind === 'ModifySet' && at(object, 'spec', 'parameters', 'operation') === 'prune';
}

export function writesOf(mutator: Mutator, target: KubeObject): Write[] {
  const visit = (parent: unknown, depth: number, field: string): Write[] => {
    const step = mutator.steps[depth];
    if (!step) return [{ field, before: parent, after: valueWritten(mutator, target, field, parent) }];
    const test = mutator.tests.get(depth);
    return childrenAt(parent, step)
      .filter((child) => test === undefined || test === (child !== undefined))
      .flatMap((child) => visit(child, depth + 1, 'field' in step ? step.field : field));
  };
  return visit(target, 0, '');
}

/** What is missing is created on the way, and is undefined here. A star creates nothing. */
function childrenAt(parent: unknown, step: Step): unknown[] {
  if ('field' in step) return [at(parent, step.field)];
  if (step.value === undefined) return listAt(parent);
  const elements = listAt(parent).filter((element) => at(element, step.key) === step.value);
  return elements.length > 0 ? elements : [undefined];
}

function valueWritten(mutator: Mutator, target: KubeObject, field: string, before: unknown): unknown {
  const parameters = at(mutator.object, 'spec', 'parameters');
  if (mutator.object.kind === 'ModifySet') {
    const [values, present] = [listAt(parameters, 'values', 'fromList'), listAt(before)];
    const has = (list: unknown[], item: unknown, answers: Sameness[]): boolean =>
      list.some((other) => answers.includes(sameOnceStored(other, item, field)));
    return prunes(mutator)
      ? present.filter((item) => !has(values, item, ['same']))
      : [...present, ...values.filter((item) => !has(present, item, ['same', 'unknown']))];
  }
  if (mutator.object.kind === 'AssignImage')
    return typeof before === 'string' ? withImageParts(before, parameters) : before;
  // Releases before 3.7 could make an assignment depend on the present value.
  if (isRecord(at(parameters, 'assignIf')) && Object.keys(at(parameters, 'assignIf') ?? {}).length > 0) return COMPUTED;
  const source = stringAt(parameters, 'assign', 'fromMetadata', 'field');
  return (source ? at(target, 'metadata', source) : at(parameters, 'assign', 'value')) ?? COMPUTED;
}

function withImageParts(image: string, parameters: unknown): string {
  const [, domain, path, tag] = /^(?:([^/]*[.:][^/]*|localhost)\/)?([^:@]*)(.*)$/s.exec(image) ?? [];
  const part = (name: string, present = ''): string => stringAt(parameters, `assign${name}`) || present;
  const host = part('Domain', domain);
  return `${host && `${host}/`}${part('Path', path)}${part('Tag', tag)}`;
}

export function effectOf({ field, before, after }: Write): Sameness {
  return after === COMPUTED ? 'unknown' : sameOnceStored(before, after, field);
}
