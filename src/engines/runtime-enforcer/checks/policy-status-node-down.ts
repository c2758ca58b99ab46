import type { Check, Context } from '../../../model/check.ts';
import { groupBy, unique } from '../../../model/collections.ts';
import { type Draft, evidence, trouble } from '../../../model/finding.ts';
import { qualifiedName, refOf } from '../../../model/ref.ts';
import { clipped, counted, some } from '../../../model/wording.ts';
import { isLost, lostNodeDraft, NODE_DOWN } from '../../../topology/lost-nodes.ts';
import { COVERAGE_READS, type Coverage, type Survey, surveyPolicies } from '../coverage.ts';
import { policiesNamed } from '../wording.ts';

export const policyStatusNodeDown: Check = {
  ...NODE_DOWN,
  reads: COVERAGE_READS,
  explains: ['node'],
  async run(context) {
    const survey = await context.derive(surveyPolicies);
    const { policies, install, nodes } = survey;
    const failing = policies.filter(({ reported }) => reported.phase === 'Failed');
    const agents = install?.agents ?? new Map();
    const candidates = unique([...agents.keys(), ...failing.flatMap(({ reported }) => [...reported.issues.keys()])]);
    const stranded = groupBy(
      failing.flatMap(({ pods = [] }) => pods.filter(({ state }) => state === 'node-lost')),
      ({ node }) => node,
    );
    return candidates
      .filter((node) => isLost(nodes, node))
      .flatMap((node) => {
        // The controller asks every agent about every policy, so one that was cut from a list failed it too.
        const failed = failing.filter(
          ({ reported }) => reported.issues.has(node) || (reported.isTruncated && agents.has(node)),
        );
        const [first, ...rest] = failed;
        const pods = stranded.get(node)?.map(({ ref }) => qualifiedName(ref)) ?? [];
        return first ? [draft(node, [first, ...rest], pods, survey, context)] : [];
      });
  },
};

function draft(
  node: string,
  failed: [Coverage, ...Coverage[]],
  stranded: string[],
  survey: Survey,
  context: Context,
): Draft {
  const [{ policy }] = failed;
  const policies = failed.map((coverage) => coverage.policy);
  const agent = survey.install?.agents.get(node);
  const message = failed.find(({ reported }) => reported.issues.has(node))?.reported.issues.get(node)?.message;
  const intact = failed.filter(({ pods }) => pods?.length && pods.every(({ state }) => state === 'enforced')).length;
  const reports = `${policiesNamed(policies)} ${policies.length === 1 ? 'reports' : 'report'} Failed`;
  const truth = [
    intact > 0 && `${counted(intact, 'policy')} still ${intact === 1 ? 'covers all its' : 'cover all their'} pods`,
    stranded.length > 0 && `the state of ${some('pod', stranded)} on that node is unknown`,
  ].filter(Boolean);
  return {
    ...lostNodeDraft(context, node, survey.nodes?.get(node), [
      evidence(
        agent ?? policy,
        `so its agent${agent ? ` ${qualifiedName(agent)}` : ''} does not answer${message ? ` ("${clipped(message, 80)}")` : ''}`,
      ),
      evidence(policy, `so ${reports}`, 'status.nodesWithIssues'),
      ...(truth.length > 0 ? [evidence(policy, `in fact ${truth.join('; ')}`)] : []),
    ]),
    severity: 'warning',
    summary: `Node ${node} is down, so ${counted(policies.length, 'policy')} ${policies.length === 1 ? 'reports' : 'report'} Failed`,
    cause:
      'Runtime Enforcer marks a policy Failed when any one agent does not answer, wherever its pods run. The agents on other nodes go on enforcing.',
    affected: policies.map(refOf),
    explains: [trouble.node(node)],
  };
}
