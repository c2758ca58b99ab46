import { at, listAt, stringAt } from '../../../model/json.ts';
import { conditionsHold } from '../policy/conditions.ts';
import { search } from '../policy/jmespath.ts';
import type { Rule } from '../policy/policies.ts';
import type { Request } from '../policy/request.ts';
import { isAbsent, UNKNOWN } from '../policy/values.ts';
import { type Scope, scopeOf, substitute, withContext } from '../policy/variables.ts';
import { celWrites } from './cel-writes.ts';
import { operationsIn, patchWrites } from './json-patch.ts';
import { mergeWrites } from './strategic-merge.ts';
import { provided, type Write } from './writes.ts';

function foreachWrites(entry: unknown, scope: Scope, object: unknown, depth: number): Write[] {
  const list = search((stringAt(entry, 'list') ?? '').replace(/^\s*\{\{(.*)\}\}\s*$/s, '$1'), scope);
  const isKnown = list !== UNKNOWN;
  return [list].flat().flatMap((element, position) => {
    if (isAbsent(element)) return [];
    const index = isKnown ? position : UNKNOWN;
    const own = { element, elementIndex: index, [`element${depth}`]: element, [`elementIndex${depth}`]: index };
    const inner = withContext({ ...scope, ...own }, entry);
    const writes = provided(
      conditionsHold(at(entry, 'preconditions'), inner),
      mutationWrites(entry, inner, object, depth + 1),
    );
    return provided(isKnown || undefined, writes);
  });
}

function mutationWrites(mutation: unknown, scope: Scope, object: unknown, depth: number): Write[] {
  const [pattern, patch] = [at(mutation, 'patchStrategicMerge'), stringAt(mutation, 'patchesJson6902')];
  return [
    ...(pattern ? mergeWrites(substitute(pattern, scope), object) : []),
    ...(patch ? patchWrites(operationsIn(patch, scope), object) : []),
    ...listAt(mutation, 'foreach').flatMap((entry) => foreachWrites(entry, scope, object, depth)),
  ];
}

/** What a mutate rule changes once it applies. For a request that stands for all, whatever it could change. */
export function writesOf({ policy, body }: Rule, request: Request): Write[] {
  if (policy.isCel) return celWrites(body, request);
  return mutationWrites(body.mutate, withContext(scopeOf(request), body), request.object ?? UNKNOWN, 0);
}
