import type { Member, Need, Starter } from './graph.ts';

export type Counts = (need: Need) => boolean;

/** Members that can never start while the others are down: every one of their workloads waits for one of them. */
function stuckAmong(members: Member[], counts: Counts): Set<Member> {
  const stuck = new Set(members);
  const waits = ({ needs }: Starter): boolean => needs.some((need) => counts(need) && stuck.has(need.member));
  for (let size = 0; size !== stuck.size; ) {
    size = stuck.size;
    for (const member of stuck) if (member.starters.length === 0 || !member.starters.every(waits)) stuck.delete(member);
  }
  return stuck;
}

/** Each group of members that wait for one another. Those that merely wait for a group are left out. */
export function cyclesAmong(members: Member[], counts: Counts): Member[][] {
  const stuck = stuckAmong(members, counts);
  const awaited = (member: Member): Member[] =>
    member.starters.flatMap(({ needs }) =>
      needs.filter((need) => counts(need) && stuck.has(need.member)).map((need) => need.member),
    );
  const reach = new Map<Member, Set<Member>>();
  for (const member of stuck) {
    const reached = new Set(awaited(member));
    for (const next of reached) for (const further of awaited(next)) reached.add(further);
    reach.set(member, reached);
  }

  const cycles: Member[][] = [];
  for (const [member, reached] of reach) {
    if (!reached.has(member) || cycles.some((cycle) => cycle.includes(member))) continue;
    cycles.push([...reached].filter((other) => reach.get(other)?.has(member)));
  }
  return cycles;
}

/** A workload, and the webhooks that must let its pods by. */
export type Cut = { member: Member; starter: Starter; needs: Need[] };

/** The exemptions that leave no cycle, taking the workload behind the fewest webhooks each time. */
export function cutsFor(cycle: Member[], counts: Counts): Cut[] {
  const cuts: Cut[] = [];
  const remains: Counts = (need) => counts(need) && !cuts.some(({ needs }) => needs.includes(need));
  for (;;) {
    const left = cyclesAmong(cycle, remains).flat();
    const options = left.flatMap((member) =>
      member.starters.map((starter) => {
        const needs = starter.needs.filter((need) => remains(need) && left.includes(need.member));
        // The need for a network cannot be waived, so a workload that has it gains less from an exemption.
        return {
          member,
          starter,
          needs: needs.filter(({ webhook }) => webhook),
          freed: needs.every(({ webhook }) => webhook),
        };
      }),
    );
    const [best] = options
      .filter(({ needs }) => needs.length > 0)
      .sort((a, b) => Number(b.freed) - Number(a.freed) || a.needs.length - b.needs.length);
    if (!best) return withoutNeedless(cuts, cycle, counts);
    cuts.push(best);
  }
}

/** A later cut can make an earlier one needless. */
function withoutNeedless(cuts: Cut[], cycle: Member[], counts: Counts): Cut[] {
  return cuts.reduce((kept, cut) => {
    const others = kept.filter((other) => other !== cut);
    const remains: Counts = (need) => counts(need) && !others.some(({ needs }) => needs.includes(need));
    return cyclesAmong(cycle, remains).length === 0 ? others : kept;
  }, cuts);
}
