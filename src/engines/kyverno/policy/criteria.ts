// The CEL policy types match as Kubernetes does. Their fields are read warily here, so that its matcher can trust them.
import { evaluateCel, variablesOf } from '../../../admission/cel.ts';
import type { Criteria, MatchCondition } from '../../../admission/match.ts';
import type { Rule as ResourceRule } from '../../../admission/rules.ts';
import type { Operation } from '../../../model/admission.ts';
import { listAt, recordAt, stringAt, stringsAt } from '../../../model/json.ts';
import { anyRequest, type Endpoint } from './request.ts';

export function conditionsIn(list: unknown): MatchCondition[] {
  return listAt(list).map((entry) => ({
    name: stringAt(entry, 'name') ?? '',
    expression: stringAt(entry, 'expression') ?? '',
  }));
}

function resourceRuleOf(entry: unknown): ResourceRule {
  return {
    operations: stringsAt(entry, 'operations'),
    apiGroups: stringsAt(entry, 'apiGroups'),
    apiVersions: stringsAt(entry, 'apiVersions'),
    resources: stringsAt(entry, 'resources'),
    resourceNames: stringsAt(entry, 'resourceNames'),
    scope: stringAt(entry, 'scope'),
  };
}

export function criteriaOf(spec: unknown): Criteria {
  const constraints = recordAt(spec, 'matchConstraints');
  return {
    rules: listAt(constraints, 'resourceRules').map(resourceRuleOf),
    excludeRules: listAt(constraints, 'excludeResourceRules').map(resourceRuleOf),
    matchPolicy: stringAt(constraints, 'matchPolicy'),
    namespaceSelector: recordAt(constraints, 'namespaceSelector'),
    objectSelector: recordAt(constraints, 'objectSelector'),
    matchConditions: conditionsIn(recordAt(spec).matchConditions),
    failurePolicy: stringAt(spec, 'failurePolicy'),
  };
}

/** Whether a condition turns an UPDATE away for being one: it is false then, and not for the same object's CREATE. */
export function rulesOutUpdates(conditions: MatchCondition[], endpoint: Endpoint): boolean {
  const isFalseOn = (operation: Operation, expression: string): boolean => {
    const { request } = variablesOf(anyRequest(operation, endpoint));
    const result = evaluateCel(expression, { request, oldObject: operation === 'CREATE' ? null : { metadata: {} } });
    return result.outcome === 'value' && result.value === false;
  };
  return conditions.some(({ expression }) => isFalseOn('UPDATE', expression) && !isFalseOn('CREATE', expression));
}
