import { at, listAt, recordAt, stringAt, stringsAt } from '../../../model/json.ts';
import { selects } from '../../../model/labels.ts';
import { wildcardMatch } from '../../../model/wildcard.ts';
import type { Rule } from './policies.ts';
import type { Request } from './request.ts';
import { anyOf, type Truth } from './truth.ts';

export function validates({ type }: Rule): boolean {
  return type === 'validate' || type === 'verify-images';
}

function isEnforce(action: string | undefined): boolean {
  return action?.toLowerCase() === 'enforce';
}

function enforcesByDefault({ policy, body }: Rule): boolean {
  const actions = stringsAt(body, 'validationActions');
  if (policy.isCel) return actions.length === 0 || actions.includes('Deny');
  const own = stringAt(body, 'validate', 'failureAction') ?? stringAt(body, 'verifyImages', 0, 'failureAction');
  return isEnforce(own ?? stringAt(policy.object, 'spec', 'validationFailureAction'));
}

function overridesOf({ policy, body }: Rule): unknown[] {
  const own = listAt(body, 'validate', 'failureActionOverrides');
  return own.length > 0 ? own : listAt(policy.object, 'spec', 'validationFailureActionOverrides');
}

/** Whether a violation is refused, and the namespaces where an override says the opposite. */
export function enforcementOf(rule: Rule): { enforces: boolean; except: string[] } {
  const enforces = enforcesByDefault(rule);
  const contrary = overridesOf(rule).filter((entry) => isEnforce(stringAt(entry, 'action')) !== enforces);
  const places = (entry: unknown): string[] =>
    at(entry, 'namespaceSelector') ? ['selected namespaces'] : stringsAt(entry, 'namespaces');
  const isOverruled = contrary.some((entry) => places(entry).every((place) => place === '*'));
  if (!isOverruled) return { enforces, except: contrary.flatMap(places) };
  const earlier = overridesOf(rule).slice(0, overridesOf(rule).indexOf(contrary[0]));
  return { enforces: !enforces, except: earlier.flatMap(places) };
}

export function canDeny(rule: Rule): boolean {
  const { enforces, except } = enforcementOf(rule);
  return validates(rule) && (enforces || except.length > 0);
}

export function enforcesOn(rule: Rule, { namespace = '', namespaceLabels }: Request): Truth {
  for (const entry of overridesOf(rule)) {
    const patterns = stringsAt(entry, 'namespaces');
    const isSelected = at(entry, 'namespaceSelector')
      ? namespaceLabels && selects(recordAt(entry, 'namespaceSelector'), namespaceLabels)
      : patterns.length === 0;
    const applies = anyOf([isSelected, patterns.some((pattern) => wildcardMatch(pattern, namespace))]);
    if (applies !== false) return applies && isEnforce(stringAt(entry, 'action'));
  }
  return enforcesByDefault(rule);
}
