import type { Engine } from '../../model/engine.ts';
import { immutableMutation } from './checks/immutable-mutation.ts';
import { ruleFiltered } from './checks/rule-filtered.ts';
import { CEL_GROUP, CLASSIC_GROUP, ENGINE_READS } from './kinds.ts';

export const kyverno: Engine = {
  name: 'Kyverno',
  groups: [CLASSIC_GROUP, CEL_GROUP],
  checks: [ruleFiltered, immutableMutation],
  reads: ENGINE_READS,
};
