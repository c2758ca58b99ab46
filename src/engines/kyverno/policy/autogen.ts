import { at } from '../../../model/json.ts';
import type { Policy } from './policies.ts';

export const AUTOGEN_ANNOTATION = 'pod-policies.kyverno.io/autogen-controllers';

/** Whether its Pod rules are copied to the pods' controllers. Its status says so, if it has been written. */
export function hasAutogen({ object, isCel, rules, copies }: Policy): boolean {
  if (at(object, 'status', 'autogen') !== undefined) return copies.length > 0;
  if (isCel) return true;
  const isTooNarrow = rules
    .flatMap(({ match, exclude }) => [...match.blocks, ...exclude.blocks])
    .some(
      ({ names, selector, annotations, kinds }) =>
        selector ||
        names.length + Object.keys(annotations).length > 0 ||
        (kinds.length > 1 && kinds.some(({ kind }) => kind === 'Pod')),
    );
  const cannotBeCopied = rules.some(
    ({ type, body }) => type === 'generate' || JSON.stringify(body).includes('"patchesJson6902"'),
  );
  return object.metadata.annotations?.[AUTOGEN_ANNOTATION] !== 'none' && !isTooNarrow && !cannotBeCopied;
}
