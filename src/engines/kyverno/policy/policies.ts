import type { Criteria, MatchCondition } from '../../../admission/match.ts';
import type { Context } from '../../../model/check.ts';
import { resourceOf, seen } from '../../../model/cluster.ts';
import { collect } from '../../../model/collections.ts';
import { at, type JsonRecord, listAt, type Path, recordAt, stringAt } from '../../../model/json.ts';
import type { Kind } from '../../../model/kinds.ts';
import { conditionOf, type KubeObject } from '../../../model/object.ts';
import { describe, groupOf } from '../../../model/ref.ts';
import { CEL_GROUP, POLICY_KINDS } from '../kinds.ts';
import { type Blocks, blocksOf } from './blocks.ts';
import { conditionsIn, criteriaOf } from './criteria.ts';

type RuleType = 'validate' | 'verify-images' | 'mutate' | 'mutate-existing' | 'generate' | 'delete';

/** A policy of a CEL type is one rule, with the policy's name and its `spec` for a body. */
export type Rule = {
  policy: Policy;
  name: string;
  type: RuleType;
  body: JsonRecord;
  /** Of the body, within the policy. */
  path: Path;
  /** For a copy that autogen made, the rule as its author wrote it. */
  source?: Rule;
  match: Blocks;
  exclude: Blocks;
  /** In place of `match` and `exclude`, for the CEL types. */
  criteria?: Criteria;
};

export type Policy = {
  object: KubeObject;
  isCel: boolean;
  rules: Rule[];
  copies: Rule[];
  /** Undefined while it has no status. */
  ready?: boolean;
  /** `native` when a generated admission policy has taken over from the webhook. */
  runsIn: 'webhook' | 'native' | 'background';
  /** With any, a ClusterPolicy or Policy gets a webhook of its own. */
  webhookConditions: MatchCondition[];
};

const MOST_NAME_LENGTH = 63;

function classicType(body: JsonRecord): RuleType {
  const has = (key: string): boolean => Object.keys(recordAt(body, key)).length > 0;
  if (listAt(body, 'mutate', 'targets').length > 0) return 'mutate-existing';
  if (has('mutate')) return 'mutate';
  if (listAt(body, 'verifyImages').length > 0) return 'verify-images';
  // Older versions write every block that a rule lacks as an empty one, and `generate` with empty members.
  const generates = ['kind', 'cloneList', 'foreach'].some(
    (key) => Object.keys(at(body, 'generate', key) ?? {}).length > 0,
  );
  return generates ? 'generate' : 'validate';
}

function celType(object: KubeObject): RuleType {
  if (object.kind.endsWith('GeneratingPolicy')) return 'generate';
  if (object.kind.endsWith('DeletingPolicy')) return 'delete';
  if (!object.kind.endsWith('MutatingPolicy')) return 'validate';
  return listAt(object, 'spec', 'targetMatchConstraints', 'resourceRules').length > 0 ? 'mutate-existing' : 'mutate';
}

function ruleAt(policy: Policy, path: Path): Rule {
  const { object, isCel } = policy;
  const body = recordAt(object, ...path);
  const common = { policy, body, path, match: blocksOf(body, 'match'), exclude: blocksOf(body, 'exclude') };
  return isCel
    ? { ...common, name: object.metadata.name, type: celType(object), criteria: criteriaOf(body) }
    : { ...common, name: stringAt(body, 'name') ?? '', type: classicType(body) };
}

/** The names that autogen gives its copies of a rule. */
export function autogenNames(name: string): string[] {
  return ['autogen-', 'autogen-cronjob-'].map((prefix) => `${prefix}${name}`.slice(0, MOST_NAME_LENGTH));
}

export function sourceOfCopy(policy: Policy, name: string): Rule | undefined {
  return policy.rules.find((rule) => policy.isCel || autogenNames(rule.name).includes(name));
}

function readinessOf(object: KubeObject, isCel: boolean): boolean | undefined {
  const condition = conditionOf(object, 'Ready');
  const ready = isCel ? at(object, 'status', 'conditionStatus', 'ready') : condition && condition.status === 'True';
  return typeof ready === 'boolean' ? ready : undefined;
}

function placeOf(object: KubeObject): Policy['runsIn'] {
  const switches = [at(object, 'spec', 'admission'), at(object, 'spec', 'evaluation', 'admission', 'enabled')];
  const isForJson = stringAt(object, 'spec', 'evaluation', 'mode') === 'JSON';
  if (switches.includes(false) || isForJson || object.kind.endsWith('DeletingPolicy')) return 'background';
  const handovers = [at(object, 'status', 'generated'), at(object, 'status', 'validatingadmissionpolicy', 'generated')];
  return handovers.includes(true) ? 'native' : 'webhook';
}

function policyOf(object: KubeObject): Policy {
  const isCel = groupOf(object.apiVersion) === CEL_GROUP;
  const policy: Policy = {
    object,
    isCel,
    rules: [],
    copies: [],
    ready: readinessOf(object, isCel),
    runsIn: placeOf(object),
    webhookConditions: conditionsIn(at(object, 'spec', 'webhookConfiguration', 'matchConditions')),
  };
  const elements = (...path: Path): Path[] => listAt(object, ...path).map((_, index) => [...path, index]);
  const configs = ['status', 'autogen', 'configs'];
  const copyPaths = isCel
    ? Object.keys(recordAt(object, ...configs)).map((key) => [...configs, key, 'spec'])
    : elements('status', 'autogen', 'rules');
  policy.rules = (isCel ? [['spec']] : elements('spec', 'rules')).map((path) => ruleAt(policy, path));
  policy.copies = copyPaths
    .map((path) => ruleAt(policy, path))
    .map((copy) => ({ ...copy, source: sourceOfCopy(policy, copy.name) }))
    .filter(({ source }) => source);
  return policy;
}

/** Files that hold one type of policy are not asked for the eleven others. */
function served({ cluster: { discovery } }: Context, kinds: Kind[]): Kind[] {
  return kinds.filter((kind) => discovery.complete || resourceOf(discovery, kind));
}

export function listServed(context: Context, kinds: Kind[]): Promise<KubeObject[]> {
  return collect(served(context, kinds), async (kind) => seen(await context.cluster.list(kind)));
}

/** Why there may be policies beyond those that were read. */
export async function policyGap(context: Context): Promise<string | undefined> {
  const reads = await Promise.all(served(context, POLICY_KINDS).map((kind) => context.optional.list(kind)));
  return reads.find((read) => !read.known)?.reason;
}

export async function allPolicies(context: Context): Promise<Policy[]> {
  return (await listServed(context, POLICY_KINDS)).map(policyOf);
}

/** The rules, as their authors wrote them, that wait for a webhook call. */
export async function admissionRules(context: Context): Promise<Rule[]> {
  const policies = await context.derive(allPolicies);
  return policies.filter(({ runsIn }) => runsIn === 'webhook').flatMap(({ rules }) => rules);
}

export function runsInBackground({ type }: Rule): boolean {
  return type === 'generate' || type === 'mutate-existing';
}

/** `ClusterPolicy defaults, rule harden`. */
export function describeRule({ policy, name }: Rule): string {
  return policy.isCel ? describe(policy.object) : `${describe(policy.object)}, rule ${name}`;
}

/** `defaults/harden`. */
export function shortName({ policy, name }: Rule): string {
  return policy.isCel ? name : `${policy.object.metadata.name}/${name}`;
}
